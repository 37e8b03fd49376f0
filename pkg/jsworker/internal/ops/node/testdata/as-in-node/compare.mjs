// What the scripts of this folder share. Each prints a line for each case, and Node must print the same.
import { inspect } from "node:util";

let seed = 20_240_607;

export function below(limit) {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed % limit;
}

export const pick = (items) => items[below(items.length)];
export const some = (items, max) => Array.from({ length: below(max + 1) }, () => pick(items));

const show = (value) => inspect(value, { breakLength: Infinity, depth: 6, compact: 9, maxArrayLength: 200 });
const line = (text) => console.log(text.replaceAll("\n", "\\n"));

/** Only Node's own errors, and not V8's, must have the same message. */
function describeError(error, withMessage) {
  return `${error.name} ${error.code} ${withMessage && error.code ? error.message : ""}`;
}

export function report(label, run, withMessage = true) {
  let outcome;
  try {
    outcome = show(run());
  } catch (error) {
    outcome = describeError(error, withMessage);
  }
  line(`${typeof label === "string" ? label : show(label)} => ${outcome}`);
}

export async function reportLater(label, run, withMessage = true) {
  const outcome = await Promise.resolve()
    .then(run)
    .then(show, (error) => describeError(error, withMessage));
  line(`${label} => ${outcome}`);
}

export const cases = (...runs) => runs.forEach((run, i) => report(`case ${i}`, run));
