// Runs a file's tests in order, and prints one line of JSON for each, which the Go test reads.
const tests = [];

export function test(name, body) {
  if (tests.push({ name, body }) === 1) setTimeout(runAll);
}

async function runAll() {
  for (const { name, body } of tests) {
    let error = "";
    try {
      await body();
    } catch (thrown) {
      error = `${thrown}\n${thrown?.stack ?? ""}`;
    }
    console.log(JSON.stringify({ name, error }));
  }
  console.log(JSON.stringify({ done: true }));
}

function plain(_key, value) {
  if (value === undefined) return "<undefined>";
  if (value instanceof ArrayBuffer) return [...new Uint8Array(value)];
  if (ArrayBuffer.isView(value)) return [...value];
  if (value?.constructor !== Object) return value;
  const entries = Object.entries(value);
  entries.sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries);
}

export function equal(actual, expected, what = "") {
  const [got, want] = [actual, expected].map((value) => JSON.stringify(value, plain));
  if (got !== want) throw new Error(`${what} got ${got.slice(0, 500)}, want ${want.slice(0, 500)}`);
}

export function ok(condition, what = "the condition") {
  if (!condition) throw new Error(`${what} is false`);
}

function check(error, name, message) {
  if (error?.name !== name || (message && !message.test(error.message))) {
    throw new Error(`got ${error}, want ${name} ${message ?? ""}`);
  }
  return error;
}

export function throws(body, name, message) {
  try {
    body();
  } catch (error) {
    return check(error, name, message);
  }
  throw new Error(`${body} did not throw`);
}

export function rejects(promise, name, message) {
  const caller = new Error(`got no ${name}`);
  return promise.then(
    () => Promise.reject(caller),
    (error) => check(error, name, message),
  );
}

export const utf8 = (text) => new TextEncoder().encode(text);
export const text = (bytes) => new TextDecoder().decode(bytes);
export const hex = (bytes) => Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");
export const unhex = (digits) => Uint8Array.from(digits.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const next = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));
export const streamOf = (...chunks) => ReadableStream.from(chunks);

export async function collect(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}
