import { defineWorkflow, S } from "tide";

// It ends by waiting for a person, so that running it again replays every step.
export default defineWorkflow({
  input: S.object({ steps: S.nat() }),
  async run({ steps }, { step, hitl }) {
    for (let i = 0; i < steps; i++) await step(`step ${i}`, async () => i);
    await hitl.wait({ title: "Done?" });
  },
});
