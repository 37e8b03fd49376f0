// Refunds an order. A large refund waits up to three days for someone to approve it.
//
//     nativesandbox workflow run examples/refund/main.ts -i order-7 --input '{"order": 7, "cents": 25000}'
//     nativesandbox workflow resume order-7 --action approved --resolved-by ana
//     nativesandbox workflow show order-7
import { defineWorkflow, S } from "tide";

const THREE_DAYS = 3 * 24 * 60 * 60 * 1000;

export default defineWorkflow({
  input: S.object({ order: S.nat(), cents: S.nat(), approvalAbove: S.default(S.nat(), 10_000) }),

  async run({ order, cents, approvalAbove }, ctx) {
    const note = `credit-notes/${order}.json`;
    await ctx.step("draft the credit note", () => ctx.writeFile(note, JSON.stringify({ order, cents })), { retries: 2 });

    if (cents > approvalAbove) {
      const answer = await Promise.race([ctx.hitl.wait({ title: `Refund order ${order}?`, payload: { cents } }), ctx.sleep(THREE_DAYS)]);
      if (!answer) return "expired";
      if (answer.action !== "approved") return "declined";
    }

    await ctx.step("issue the credit note", async () => ctx.log("issued", await ctx.readFile(note)));
    return "refunded";
  },
});
