// Sets up a profile for the snapshot, and gives the shim its ways in.
import { lockRealm, lockSnapshot, tame } from "./lockdown";
import { load } from "./native";
import type { Profile } from "./program";

/** Returns the hooks, in the order of Hook in the shim's state.h. */
export function main(name: string): unknown[] {
  tame();
  const { dispatch } = load<typeof import("./events")>("core/events");
  const { importDynamically, listExports } = load<typeof import("./imports")>("core/imports");
  const { makeError } = load<typeof import("./ops")>("core/ops");
  const { prepareStack } = load<typeof import("./stack")>("core/stack");
  const { trackRejection } = load<typeof import("./uncaught")>("core/uncaught");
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
