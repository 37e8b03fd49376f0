// node:os. Its answers are the same on every host.
import { settings } from "../core/program";
import { now } from "../web/clock";
import { unsupported } from "./errors";

const SIGNALS = `HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
  CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`;

export const signals = Object.fromEntries(SIGNALS.split(/\s+/).map((name, i) => [`SIG${name}`, i + 1]));

export const errno = {
  EPERM: 1,
  ENOENT: 2,
  EINTR: 4,
  EIO: 5,
  EBADF: 9,
  EAGAIN: 11,
  ENOMEM: 12,
  EACCES: 13,
  EBUSY: 16,
  EEXIST: 17,
  EXDEV: 18,
  ENOTDIR: 20,
  EISDIR: 21,
  EINVAL: 22,
  EMFILE: 24,
  ENOSPC: 28,
  EROFS: 30,
  EPIPE: 32,
  ENAMETOOLONG: 36,
  ENOSYS: 38,
  ENOTEMPTY: 39,
  ELOOP: 40,
  ENOTSUP: 95,
  EOPNOTSUPP: 95,
  ENETUNREACH: 101,
  ECONNRESET: 104,
  ETIMEDOUT: 110,
  ECONNREFUSED: 111,
  EHOSTUNREACH: 113,
};

const memory = (): number => settings().limits.heapMiB * 2 ** 20;

export default {
  EOL: "\n",
  devNull: "/dev/null",
  constants: { errno, signals },
  arch: () => "x64",
  machine: () => "x86_64",
  endianness: () => "LE",
  platform: () => "linux",
  type: () => "Linux",
  release: () => "0.0.0",
  version: () => "",
  hostname: () => "localhost",
  homedir: () => "/tmp",
  tmpdir: () => "/tmp",
  userInfo: () => ({ uid: 0, gid: 0, username: "sandbox", homedir: "/tmp", shell: null }),
  availableParallelism: () => 1,
  cpus: () => [{ model: "", speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } }],
  loadavg: () => [0, 0, 0],
  networkInterfaces: () => ({}),
  totalmem: memory,
  freemem: memory,
  uptime: () => now() / 1000,
  getPriority: () => 0,
  ...unsupported("os", "setPriority"),
};
