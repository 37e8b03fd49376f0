// node:tls, for clients. The host makes the handshake.
import { decodeUtf8 } from "../web/encoding";
import { bytesOf } from "./buffer";
import type { Established, TlsRequest } from "./connection";
import { checkServerIdentity, type PeerCertificate, toPeerCertificate } from "./tls-identity";
import { type Done, Duplex } from "./stream";
import { coded, invalidType, notImplemented, unsupported } from "./errors";
import { connectArguments, type ConnectOptions, handOver, Server, Socket } from "./net";

type IdentityCheck = (name: string, peer: PeerCertificate) => unknown;

interface TlsOptions extends ConnectOptions {
  checkServerIdentity?: IdentityCheck;
  secureContext?: unknown;
  socket?: unknown;
  servername?: string;
  rejectUnauthorized?: boolean;
  ALPNProtocols?: string[];
  ca?: unknown;
  cert?: unknown;
  key?: unknown;
  minVersion?: string;
  maxVersion?: string;
}

/** Options that would weaken or change the check of a peer if they were passed over. */
const REFUSED = ["crl", "passphrase", "pfx", "pskCallback"];

function checkSupported(options: TlsOptions): TlsOptions {
  const refused = REFUSED.find((name) => (options as Record<string, unknown>)[name]);
  if (refused) throw notImplemented(`the ${refused} option of tls.connect`);
  return options;
}

/** Stands in a list of authorities for all that the host trusts. The same as hostRoots in netservice. */
const HOST_ROOTS = "# The authorities that the host trusts";

class SecureContext {
  readonly context: Pick<TlsOptions, "ca" | "cert" | "key" | "minVersion" | "maxVersion">;

  constructor(options: TlsOptions = {}) {
    const { ca, cert, key, minVersion, maxVersion } = checkSupported(options);
    this.context = { ca, cert, key, minVersion, maxVersion };
  }
}

const pem = (given: unknown): string =>
  [given ?? []]
    .flat()
    .map((part) => decodeUtf8(bytesOf(part)))
    .join("\n");

const { JSStreamSocket } = unsupported("tls", "JSStreamSocket");

class TLSSocket extends Socket {
  readonly encrypted = true;
  authorized = false;
  authorizationError: string | null = null;
  alpnProtocol: string | false = false;
  servername: string | undefined;
  #session: Established["tls"];
  readonly #options: TlsOptions;
  readonly #wrapsStream: boolean;
  /** A write or an end that waits until the program has checked the peer. */
  #waiting: (() => void) | undefined;

  constructor(options?: TlsOptions) {
    if (options instanceof Socket) throw notImplemented("new tls.TLSSocket(socket)", "use tls.connect({ socket })");
    super(options as object);
    this.#options = { ...options };
    this.#wrapsStream = options instanceof Duplex;
  }

  /** http2-wrapper, and so got, reaches this way for a class of Node's as it loads. */
  get _handle(): object | undefined {
    return this.#wrapsStream ? { _parentWrap: { constructor: JSStreamSocket } } : undefined;
  }

  override connect(): never {
    throw notImplemented("TLSSocket.connect", "use tls.connect");
  }

  override _established(details: Established): void {
    if (!details.tls) return super._established(details);
    const { protocol, verifyError } = (this.#session = details.tls);
    const refusal = verifyError ? undefined : this.#checkIdentity();
    if (refusal && this.#options.rejectUnauthorized !== false) return void this.destroy(refusal);
    const authorizationError = verifyError || (refusal ? String(refusal.code ?? refusal.message) : null);
    Object.assign(this, { authorized: !authorizationError, authorizationError, alpnProtocol: protocol || false });
    this.#waiting?.();
    this.#waiting = undefined;
    this.emit("secureConnect");
    this.emit("secure");
  }

  override _write(chunk: Uint8Array, encoding: string, done: Done): void {
    this.#whenChecked(() => super._write(chunk, encoding, done));
  }

  override _final(done: Done): void {
    this.#whenChecked(() => super._final(done));
  }

  #whenChecked(action: () => void): void {
    if (this.#session || !this.#options.checkServerIdentity) action();
    else this.#waiting = action;
  }

  #checkIdentity(): (Error & { code?: string }) | undefined {
    try {
      return this.#options.checkServerIdentity?.(this.servername as string, this.getPeerCertificate()) as Error;
    } catch (error) {
      return error instanceof Error ? error : new Error("checkServerIdentity threw", { cause: error });
    }
  }

  getProtocol(): string | null {
    return this.#session?.version ?? null;
  }

  getCipher(): object | undefined {
    return (
      this.#session && {
        name: this.#session.cipher,
        standardName: this.#session.cipher,
        version: this.#session.version,
      }
    );
  }

  getPeerCertificate(): PeerCertificate {
    return this.#session ? toPeerCertificate(this.#session.peer) : {};
  }
}

const VERSIONS = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
const FIRST_VERSION = 0x301;

function versionNumber(name: string): number {
  if (VERSIONS.includes(name)) return FIRST_VERSION + VERSIONS.indexOf(name);
  throw coded("ERR_TLS_INVALID_PROTOCOL_VERSION", `"${name}" is not a valid TLS protocol version`, TypeError);
}

function toRequest(options: TlsOptions, serverName: string): TlsRequest {
  const { rejectUnauthorized, ALPNProtocols = [], secureContext = new SecureContext(options) } = options;
  if (!(secureContext instanceof SecureContext)) {
    throw invalidType("options.secureContext", "what tls.createSecureContext returns", secureContext);
  }
  const { ca, cert, key, minVersion, maxVersion } = secureContext.context;
  return {
    serverName,
    verify: rejectUnauthorized !== false,
    anyName: Boolean(options.checkServerIdentity),
    protocols: [...ALPNProtocols].map(String),
    ca: pem(ca),
    cert: pem(cert),
    key: pem(key),
    minVersion: versionNumber(minVersion ?? "TLSv1.2"),
    maxVersion: versionNumber(maxVersion ?? "TLSv1.3"),
  };
}

function connect(...args: unknown[]): TLSSocket {
  const [given, listener] = connectArguments(args);
  const options = checkSupported(given);
  const plain = options.socket ?? new Socket();
  if (!(plain instanceof Socket)) throw invalidType("options.socket", "an instance of net.Socket", plain);

  const socket = new TLSSocket(options);
  socket.servername = String(options.servername || options.host || plain._host || "localhost");
  const request = toRequest(options, socket.servername);
  if (!options.socket) plain.connect({ ...options, timeout: 0 });
  const { connecting, remoteAddress, remotePort, remoteFamily } = plain;
  handOver(plain, Object.assign(socket, { connecting, remoteAddress, remotePort, remoteFamily })).secure(request);
  if (listener) socket.once("secureConnect", listener);
  return options.timeout ? socket.setTimeout(options.timeout) : socket;
}

export default {
  TLSSocket,
  Server,
  SecureContext,
  connect,
  checkServerIdentity,
  createSecureContext: (options?: TlsOptions): SecureContext => new SecureContext(options),
  createServer: (): Server => new Server(),
  rootCertificates: [HOST_ROOTS],
  DEFAULT_MIN_VERSION: "TLSv1.2",
  DEFAULT_MAX_VERSION: "TLSv1.3",
  ...unsupported("tls", "getCiphers"),
};
