/// <reference lib="esnext.disposable" preserve="true" />
export { SandboxError, type SandboxErrorCode } from "./errors.js";
export { Files, type FileChange, type FileInfo, type MakeOptions, type WatchOptions } from "./files.js";
export type { Input } from "./input.js";
export { DEFAULT_IMAGES, RUNTIME_DEFAULTS } from "./images.js";
export { WATCHDOG } from "./lifetimes.js";
export { WORKSPACE } from "./paths.js";
export { Process } from "./process.js";
export { Sandbox } from "./sandbox.js";
export { Sandboxes } from "./sandboxes.js";
export type * from "./types.js";
export { GiB, KiB, MiB, TiB, type Mebibytes } from "./units.js";
