// Each leg adds to what the one before left, and half-way it needs a signal.
const schema = S.object({ runner: S.text() });

export default {
  schema,
  async main({ runner }: Infer<typeof schema>) {
    let track = runner;
    for (let leg = 0; leg < 6; leg++) {
      if (leg === 3) track += ` ${await waitFor("baton")}`;
      track = await step(`leg ${leg}`, async () => {
        log(`${runner} runs leg ${leg}.`);
        await sleep(10);
        return `${track} ${leg}`;
      });
    }
    return track;
  },
};
