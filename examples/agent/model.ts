// Asks a model that speaks OpenAI's chat API. The `openai` package works here too; this needs no install.
import { NonRetryableError } from "tide";

export interface Message {
  role: "system" | "user" | "assistant";
  content: string;
}

/** Has one field. */
export interface Reply {
  run?: string;
  ask?: string;
  answer?: string;
}

const RULES = `Reply with one JSON object: {"run": "a shell command"} to see its output,
{"ask": "a question"} to hear from a person, or {"answer": "…"} when you are done.`;

export async function ask(messages: Message[], env: Tide.Env, step: Tide.StepInfo): Promise<Reply> {
  const response = await fetch(`${env.OPENAI_BASE_URL ?? "https://api.openai.com/v1"}/chat/completions`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${env.OPENAI_API_KEY}`,
      "content-type": "application/json",
      "idempotency-key": step.idempotencyKey,
    },
    body: JSON.stringify({
      model: env.MODEL ?? "gpt-4o-mini",
      response_format: { type: "json_object" },
      messages: [{ role: "system", content: RULES }, ...messages],
    }),
  });
  if (!response.ok) {
    const mayPass = response.status === 429 || response.status >= 500;
    throw new (mayPass ? Error : NonRetryableError)(`the model answered ${response.status}: ${await response.text()}`);
  }
  const { choices } = (await response.json()) as { choices: { message: Message }[] };
  return JSON.parse(choices[0].message.content) as Reply;
}
