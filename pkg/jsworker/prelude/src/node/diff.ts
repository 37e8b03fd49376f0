// The shortest list of edits between two sequences, by Myers's algorithm.

/** 1 is an item of the actual sequence only, -1 one of the expected only, and 0 one of both. */
export type Edit = [kind: 1 | 0 | -1, item: string];

type Items = ArrayLike<string>;

/** For each count of edits, how far into `actual` each diagonal reaches. */
function explore(actual: Items, expected: Items, same: (a: string, b: string) => boolean): Int32Array[] {
  const rounds: Int32Array[] = [];
  for (let edits = 0; ; edits++) {
    const reach = new Int32Array(edits + 1);
    const before = rounds.at(-1);
    rounds.push(reach);
    for (let slot = 0; slot <= edits; slot++) {
      let x = !before ? 0 : skipsExpected(before, slot) ? before[slot] : before[slot - 1] + 1;
      let y = x - (2 * slot - edits);
      for (; x < actual.length && y < expected.length && same(actual[x], expected[y]); y++) x++;
      reach[slot] = x;
      if (x >= actual.length && y >= expected.length) return rounds;
    }
  }
}

const skipsExpected = (before: Int32Array, slot: number): boolean =>
  slot === 0 || (slot < before.length && before[slot - 1] < before[slot]);

export function diff(actual: Items, expected: Items, same = (a: string, b: string): boolean => a === b): Edit[] {
  const rounds = explore(actual, expected, same);
  const backwards: Edit[] = [];
  let [x, y] = [actual.length, expected.length];
  // Where `same` is lenient, the longer of the two is kept.
  const shared = (a: string, b: string): Edit => [0, a.length > b.length ? a : b];
  for (let edits = rounds.length - 1; edits > 0; edits--) {
    const before = rounds[edits - 1];
    const slot = (x - y + edits) / 2;
    const ofExpected = skipsExpected(before, slot);
    const start = ofExpected ? before[slot] : before[slot - 1] + 1;
    while (x > start) backwards.push(shared(actual[--x], expected[--y]));
    backwards.push(ofExpected ? [-1, expected[--y]] : [1, actual[--x]]);
  }
  while (x > 0) backwards.push(shared(actual[--x], expected[--y]));
  return backwards.reverse();
}
