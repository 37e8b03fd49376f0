// Sets up a profile for the snapshot, and gives the shim its ways in.
import { lockRealm, lockSnapshot, replaceBuiltIns } from "./lockdown";
import { load } from "./native";
import type { Profile } from "./program";
import type * as eventsUnit from "./events";
import type * as importsUnit from "./imports";
import type * as opsUnit from "./ops";
import type * as stackUnit from "./stack";
import type * as uncaughtUnit from "./uncaught";

/** Returns the hooks, in the order of Hook in the shim's state.h. */
export function main(name: string): unknown[] {
  replaceBuiltIns();
  const { dispatch } = load<typeof eventsUnit>("core/events");
  const { importDynamically, listExports } = load<typeof importsUnit>("core/imports");
  const { makeError } = load<typeof opsUnit>("core/ops");
  const { prepareStack } = load<typeof stackUnit>("core/stack");
  const { trackRejection } = load<typeof uncaughtUnit>("core/uncaught");
  const profile = load<Profile>(`profiles/${name}`);
  profile.install();
  lockSnapshot();

  const restore = (): void => {
    profile.restore?.();
    lockRealm();
  };
  const builtIn = (specifier: string): unknown[] => listExports(profile, specifier);
  return [restore, dispatch, builtIn, importDynamically, prepareStack, trackRejection, makeError];
}
