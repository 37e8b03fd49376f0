// Compiled, never run: tide.d.ts must infer these types, and refuse what is marked.
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

const schema = S.object({
  port: S.text(),
  berths: S.default(S.nat(), 1),
  note: S.optional(S.text()),
  fees: S.list(S.object({ fee: S.money(), rate: S.decimal() })),
});

export const inferred: Same<
  Infer<typeof schema>,
  { port: string; berths: number; note?: string | undefined; fees: { fee: Tide.Money; rate: string | number }[] }
> = true;

export const counted: Promise<number> = step("count", async () => 1, { retries: 1 });

// @ts-expect-error A default must fit its schema.
S.default(S.nat(), "one");
// @ts-expect-error A request needs a title.
void hitl.wait({ tags: [] });
