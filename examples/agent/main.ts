// A durable agent: it calls a model, runs the model's commands in a sandbox, asks a person, and carries on.
//
//   export OPENAI_API_KEY=sk-…
//   nativesandbox workflow run examples/agent/main.ts --input '{"task": "Count the primes below 1000"}' \
//     --allow-sandbox --bind-secret OPENAI_API_KEY=api.openai.com
import { defineWorkflow, S } from "tide";
import { ask, type Message } from "./model.ts";

export default defineWorkflow({
  input: S.object({ task: S.text() }),
  async run({ task }, ctx) {
    const box = await ctx.sandbox({ network: "none" });
    const messages: Message[] = [{ role: "user", content: task }];
    for (;;) {
      const reply = await ctx.step("think", (step) => ask(messages, ctx.env, step), { retries: 5, timeout: 120_000 });
      messages.push({ role: "assistant", content: JSON.stringify(reply) });
      if (reply.answer !== undefined) return reply.answer;
      const heard = reply.run ? await box.exec(reply.run) : await ctx.hitl.wait({ title: reply.ask ?? "Go on?" });
      messages.push({ role: "user", content: "stdout" in heard ? heard.stdout + heard.stderr : heard.action });
    }
  },
});
