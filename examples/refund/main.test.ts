// nativesandbox workflow test examples/refund
export { default } from "./main.ts";

const large = { order: 7, cents: 25_000 };

export const tests: Tide.Tests = {
  "a small refund needs no approval": { input: { order: 7, cents: 500 }, result: "refunded" },
  "a large refund is approved": { input: large, answers: [{ action: "approved" }], result: "refunded" },
  "a large refund is declined": { input: large, answers: [{ action: "declined" }], result: "declined" },
  "nobody answers": { input: large, result: "expired" },
  "the amount is missing": { input: { order: 7 }, error: "input.cents is required" },
};
