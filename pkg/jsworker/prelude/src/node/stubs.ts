// The modules that can be imported, so that a library that only might use one loads, but whose calls throw.
import { unsupported } from "./errors";

const noProcesses = "a function cannot start processes or threads";
const noTerminal = "a function has no terminal";

export const child_process = unsupported(
  "child_process",
  "ChildProcess exec execFile execFileSync execSync fork spawn spawnSync",
  noProcesses,
);
export const cluster = {
  isPrimary: true,
  isMaster: true,
  isWorker: false,
  ...unsupported("cluster", "Worker disconnect fork setupMaster setupPrimary", noProcesses),
};
export const dgram = unsupported("dgram", "Socket createSocket");
export const domain = unsupported("domain", "Domain create createDomain", "use AsyncLocalStorage");
export const http2 = {
  constants: {},
  ...unsupported(
    "http2",
    "Http2ServerRequest Http2ServerResponse connect createSecureServer createServer getDefaultSettings",
    "use fetch",
  ),
};
export const inspector = {
  url: (): undefined => undefined,
  ...unsupported("inspector", "Session close open waitForDebugger"),
};
export const readline_promises = unsupported("readline", "Interface Readline createInterface", noTerminal);
export const readline = {
  promises: readline_promises,
  ...unsupported(
    "readline",
    "Interface clearLine clearScreenDown createInterface cursorTo emitKeypressEvents moveCursor",
    noTerminal,
  ),
};
export const repl = unsupported("repl", "REPLServer Recoverable start", noTerminal);
export const sqlite = unsupported("sqlite", "DatabaseSync StatementSync backup");

const testFunctions = unsupported("test", "after afterEach before beforeEach describe it mock run suite test");
export const test = Object.assign(testFunctions.test, testFunctions);

export const vm = unsupported(
  "vm",
  "Script SourceTextModule compileFunction createContext createScript isContext " +
    "runInContext runInNewContext runInThisContext",
  "no code can be made from text",
);
export const worker_threads = {
  isMainThread: true,
  parentPort: null,
  workerData: null,
  threadId: 0,
  get MessageChannel(): unknown {
    return (globalThis as Record<string, unknown>).MessageChannel;
  },
  get MessagePort(): unknown {
    return (globalThis as Record<string, unknown>).MessagePort;
  },
  ...unsupported(
    "worker_threads",
    "BroadcastChannel Worker getEnvironmentData markAsUntransferable receiveMessageOnPort setEnvironmentData",
    noProcesses,
  ),
};
