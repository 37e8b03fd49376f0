// Seeded random numbers. Stored invocations replay on this sequence, so it must never change.

export type Seed = readonly [number, number, number, number];

/** Returns a generator of numbers in [0, 1), built on Chris Doty-Humphrey's sfc32. */
export function randomFrom(seed: Seed): () => number {
  let [a, b, c, counter] = seed;
  function next(): number {
    const output = (a + b + counter) | 0;
    counter = (counter + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + output) | 0;
    return output >>> 0;
  }
  for (let i = 0; i < 20; i++) next(); // so that seeds a bit apart share nothing
  return () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
}

/** The seed of one attempt at a step. Replay skips steps, so they must not draw from the workflow's sequence. */
export function seedOfAttempt([a, b, c, d]: Seed, position: number, attempt: number): Seed {
  return [a ^ position, b ^ attempt, c, d];
}
