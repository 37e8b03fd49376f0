// The scripts in this folder pass on Node itself too: node testdata/portable/NAME.test.mjs
const pending = [];

/** Runs checks one after another, and prints a line for each. */
export function check(name, run) {
  pending.push([name, run]);
  if (pending.length === 1) queueMicrotask(runAll);
}

async function runAll() {
  for (const [name, run] of pending) {
    try {
      await run();
      console.log(`ok ${name}`);
    } catch (error) {
      console.log(`FAILED ${name}:`, error);
      process.exitCode = 1;
    }
  }
  console.log("all run");
}

/** Turns a call that takes a callback into a promise of all the callback's arguments. */
export const calledBack = (call, ...args) => new Promise((resolve) => call(...args, (...results) => resolve(results)));
