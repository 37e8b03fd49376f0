// Stock clients in steps, and stock libraries between them. MOCK is the address of the test's server.
import OpenAI from "openai";
import Stripe from "stripe";
import { defineWorkflow } from "tide";

const mock = new URL(process.env.MOCK);
const openai = new OpenAI({ baseURL: `${mock.origin}/v1` });
const stripe = new Stripe(process.env.STRIPE_KEY, { host: mock.hostname, port: mock.port, protocol: "https" });
const question = { model: "mock", messages: [{ role: "user", content: "Hello" }] };

export default defineWorkflow({
  async run(_input, { step }) {
    const whole = await step("ask", async () => (await openai.chat.completions.create(question)).choices[0].message);
    const streamed = await step("stream", async () => {
      let text = "";
      for await (const chunk of await openai.chat.completions.create({ ...question, stream: true })) {
        text += chunk.choices[0].delta.content;
      }
      return text;
    });
    const paid = await step("pay", async ({ idempotencyKey }) => {
      const intent = await stripe.paymentIntents.create({ amount: 700, currency: "eur" }, { idempotencyKey });
      return intent.id === idempotencyKey;
    });
    const signed = await step("webhook", async () => {
      const header = await stripe.webhooks.generateTestHeaderStringAsync({ payload: '{"id":"evt"}', secret: "whsec" });
      return (await stripe.webhooks.constructEventAsync('{"id":"evt"}', header, "whsec")).id;
    });
    return [whole.content, streamed, paid, signed];
  },
});
