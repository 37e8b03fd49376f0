// Suspends with each kind of entry in its journal, and shows afterwards that none was lost or done again.
export default {
  schema: S.object({ item: S.text(), count: S.default(S.nat(), 2) }),
  async main({ item, count }: { item: string; count: number }) {
    log("ordering");
    let tries = 0;
    const ticket = Math.random();
    const journaledTicket = await step("draft", async () => {
      log("drafting");
      if (++tries < 2) throw new Error("again");
      await step("write", () => writeFile("order.txt", `${count} × ${item}`));
      return ticket;
    }, { retries: 1 });
    const startedAt = await step("clock", () => Date.now());
    const refusal = await step("discount", () => Promise.reject(new RangeError("none left"))).catch(String);
    await writeFileBytes("seal", new Uint8Array([0, 255]));
    await sleep(1);

    const { action } = await hitl.wait({ title: `Order ${item}?` });

    await step("ship", () => log("shipping"));
    const repeats = ticket === journaledTicket && Date.now() === startedAt;
    return [action, await readFile("order.txt"), [...await readFileBytes("seal")], refusal, repeats];
  },
};
