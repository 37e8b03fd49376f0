// Slow enough to be caught half-way.
const schema = S.object({ number: S.nat() });

export default {
  schema,
  async main({ number }: Infer<typeof schema>) {
    const label = await step("label", () => {
      log(`labelling ${number}.`);
      return `parcel ${number}`;
    });
    await step("carry", async () => {
      log(`carrying ${number}.`);
      await sleep(1000);
    });
    return `${label} delivered`;
  },
};
