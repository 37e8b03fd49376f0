import { defineWorkflow, S } from "tide";

// The same work as in ../../dbos.js.
export default defineWorkflow({
  input: S.object({ steps: S.nat() }),
  async run({ steps }, { step }) {
    let sum = 0;
    for (let i = 0; i < steps; i++) sum += await step(`step ${i}`, async () => i);
    return sum;
  },
});
