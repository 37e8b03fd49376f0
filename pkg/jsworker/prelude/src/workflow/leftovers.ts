// Steps that are still open when the workflow, or the body of the step that began them, returns. They get to
// finish. The limits are for the loser of a race, which may be meant never to end; it is reported instead.

/** How long they may wait for sleeps and retries. */
export const LEFTOVER_GRACE_MS = 5000;

/** How many more operations may begin meanwhile. */
export const MAX_LATE_OPERATIONS = 1000;

const MAX_NAMES = 100;

/** Returns the names of unfinished steps as they are reported, or undefined if there are none. */
export function reportable(names: Iterable<string>): string[] | undefined {
  const distinct = [...new Set(names)];
  return distinct.length > 0 ? distinct.slice(0, MAX_NAMES) : undefined;
}
