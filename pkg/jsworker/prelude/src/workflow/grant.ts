// What the operator has granted. The other side is internal/workflow/grant.go.
import { settings } from "../core/program";

export const isGranted = (): boolean => settings().options?.granted === true;

/** The invocation has run with a grant, and this run has none. Its globals are there, and can reach nothing. */
const isWithheld = (): boolean => settings().options?.withheld === true;

let stopRun: (() => void) | undefined;

/** Sets how the host is told that the run can go no further. */
export function onMissingGrant(stop: () => void): void {
  stopRun = stop;
}

/** Comes before each use of a grant. The host journals nothing after it, so a forgotten flag fails no step. */
export function requireGrant(): void {
  if (!stopRun || !isWithheld()) return;
  stopRun();
  throw new Error("the invocation needs its grants");
}

function withheldVariables(): Record<string, string> {
  const empty = Object.freeze({});
  const refusing =
    <T>(answer: T) =>
    (): T => {
      requireGrant();
      return answer;
    };
  return new Proxy(empty, { get: refusing(undefined), has: refusing(false), ownKeys: refusing([]) });
}

let variables: Readonly<Record<string, string>> | undefined;

/** The variables that the operator granted. A bound secret is its placeholder. */
export function env(): Readonly<Record<string, string>> {
  variables ??= isWithheld() ? withheldVariables() : Object.freeze({ ...settings().env });
  return variables;
}
