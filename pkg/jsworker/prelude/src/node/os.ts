// node:os. Its answers are the same on every host.
import { settings } from "../core/program";
import { now } from "../web/clock";
import { bytesOf, encoded } from "./buffer";
import { checkInteger, unsupported } from "./errors";

const SIGNALS = `HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
  CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`;

export const signals: Record<string, number> = {
  ...Object.fromEntries(SIGNALS.split(/\s+/).map((name, i) => [`SIG${name}`, i + 1])),
  SIGIOT: 6,
  SIGPOLL: 29,
};

const ERRNO = `EPERM=1 ENOENT=2 ESRCH=3 EINTR=4 EIO=5 ENXIO=6 E2BIG=7 ENOEXEC=8 EBADF=9 ECHILD=10 EAGAIN=11
  EWOULDBLOCK=11
  ENOMEM=12 EACCES=13 EFAULT=14 EBUSY=16 EEXIST=17 EXDEV=18 ENODEV=19 ENOTDIR=20 EISDIR=21 EINVAL=22 ENFILE=23
  EMFILE=24 ENOTTY=25 ETXTBSY=26 EFBIG=27 ENOSPC=28 ESPIPE=29 EROFS=30 EMLINK=31 EPIPE=32 EDOM=33 ERANGE=34
  EDEADLK=35 ENAMETOOLONG=36 ENOLCK=37 ENOSYS=38 ENOTEMPTY=39 ELOOP=40 ENOMSG=42 EIDRM=43 ENOSTR=60 ENODATA=61
  ETIME=62 ENOSR=63 ENOLINK=67 EPROTO=71 EMULTIHOP=72 EBADMSG=74 EOVERFLOW=75 EILSEQ=84 ENOTSOCK=88
  EDESTADDRREQ=89 EMSGSIZE=90 EPROTOTYPE=91 ENOPROTOOPT=92 EPROTONOSUPPORT=93 ENOTSUP=95 EOPNOTSUPP=95
  EAFNOSUPPORT=97 EADDRINUSE=98 EADDRNOTAVAIL=99 ENETDOWN=100 ENETUNREACH=101 ENETRESET=102 ECONNABORTED=103
  ECONNRESET=104 ENOBUFS=105 EISCONN=106 ENOTCONN=107 ETIMEDOUT=110 ECONNREFUSED=111 EHOSTUNREACH=113 EALREADY=114
  EINPROGRESS=115 ESTALE=116 EDQUOT=122 ECANCELED=125`;

export const errno = Object.fromEntries(
  ERRNO.split(/\s+/).map((pair) => [pair.split("=")[0], Number(pair.split("=")[1])]),
);

export const priority = {
  PRIORITY_LOW: 19,
  PRIORITY_BELOW_NORMAL: 10,
  PRIORITY_NORMAL: 0,
  PRIORITY_ABOVE_NORMAL: -7,
  PRIORITY_HIGH: -14,
  PRIORITY_HIGHEST: -20,
};

const dlopen = { RTLD_LAZY: 1, RTLD_NOW: 2, RTLD_GLOBAL: 256, RTLD_LOCAL: 0, RTLD_DEEPBIND: 8 };

const memory = (): number => settings().limits.heapMiB * 2 ** 20;

/** Each of these functions also converts to its answer. */
const facts = {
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
  availableParallelism: () => 1,
  totalmem: () => memory(),
  freemem: () => memory(),
  uptime: () => now() / 1000,
};
for (const fact of Object.values(facts)) Object.assign(fact, { [Symbol.toPrimitive]: () => fact() });

function userInfo(options?: { encoding?: string }): object {
  const text = (value: string): unknown => encoded(bytesOf(value), options?.encoding ?? "utf8");
  return { uid: 0, gid: 0, username: text("sandbox"), homedir: text("/tmp"), shell: null };
}

function getPriority(pid: unknown = 0): number {
  checkInteger(pid, "pid", -(2 ** 31), 2 ** 31 - 1);
  return 0;
}

export default {
  ...facts,
  EOL: "\n",
  devNull: "/dev/null",
  constants: { UV_UDP_REUSEADDR: 4, dlopen, errno, signals, priority },
  userInfo,
  cpus: () => [{ model: "", speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } }],
  loadavg: () => [0, 0, 0],
  networkInterfaces: () => ({}),
  getPriority,
  ...unsupported("os", "setPriority"),
};
