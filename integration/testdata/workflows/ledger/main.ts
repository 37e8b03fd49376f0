// 200 steps, each of which depends on the value and the file that the one before left.
// A body's line is long, so that a run cannot get far ahead of the test that reads its pipe.
const schema = S.object({});

async function post(number: number, balance: number): Promise<number> {
  log(`body ${number} ${".".repeat(4000)}`);
  await writeFile("ledger", `${await readFile("ledger")}${number},`);
  if (number % 10 === 0) await sleep(2);
  return (balance * 31 + number) % 1_000_003;
}

export default {
  schema,
  async main() {
    const opening = [Date.now(), Math.random()].join();
    await writeFile("opening", opening);
    await writeFile("ledger", "");
    let balance = 1;
    for (let number = 0; number < 200; number++) {
      balance = await step(`post ${number}`, () => post(number, balance));
      if (number % 25 === 0) await sleep(1);
      // A read is answered from the journal, so this compares the run with those before it.
      if (number % 5 === 0 && (await readFile("opening")) !== opening) throw new Error("the clock or Math.random changed");
    }
    return { balance, ledger: await readFile("ledger") };
  },
};
