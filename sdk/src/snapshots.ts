import type { SnapshotInfo } from "./types.js";
import type * as wire from "./wire.js";

export function snapshotOf(info: wire.SnapshotInfo): SnapshotInfo {
  return { ...info, createdAt: new Date(info.createdAt), labels: info.labels ?? {} };
}
