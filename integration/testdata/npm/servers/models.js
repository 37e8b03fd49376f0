// Relays what a model says as it comes.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const options = { apiKey: "test", baseURL: process.env.MODEL_URL, maxRetries: 0 };
const openai = new OpenAI(options);
const anthropic = new Anthropic(options);
const question = { model: "mock", max_tokens: 10, messages: [{ role: "user", content: "hi" }] };

const speakers = {
  async *openai() {
    for await (const chunk of await openai.chat.completions.create({ ...question, stream: true })) {
      yield chunk.choices[0].delta.content;
    }
  },
  async *"openai-helper"() {
    const stream = openai.chat.completions.stream(question);
    for await (const chunk of stream) yield chunk.choices[0].delta.content;
    if ((await stream.finalContent()) !== "tea\nfor two") throw new Error("the pieces were not joined");
  },
  async *anthropic() {
    const stream = anthropic.messages.stream(question);
    for await (const event of stream) if (event.type === "content_block_delta") yield event.delta.text;
    if ((await stream.finalText()) !== "tea\nfor two") throw new Error("the pieces were not joined");
  },
};

export default (request) => {
  const words = speakers[new URL(request.url).pathname.slice(1)]();
  return new Response(ReadableStream.from(words).pipeThrough(new TextEncoderStream()));
};
