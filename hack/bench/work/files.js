import { defineWorkflow, S } from "tide";

export default defineWorkflow({
  input: S.object({ steps: S.nat() }),
  async run({ steps }, { step, writeFile }) {
    for (let i = 0; i < steps; i++) await step(`step ${i}`, () => writeFile(`file ${i}`, "x"));
  },
});
