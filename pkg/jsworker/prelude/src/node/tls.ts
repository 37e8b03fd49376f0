// node:tls, for clients. The host makes the handshake.
import { decodeUtf8 } from "../web/encoding";
import { bytesOf } from "./buffer";
import type { Established, TlsRequest } from "./connection";
import { invalidType, notImplemented, unsupported } from "./errors";
import { connectArguments, type ConnectOptions, handOver, Server, Socket } from "./net";

interface TlsOptions extends ConnectOptions {
  socket?: unknown;
  servername?: string;
  rejectUnauthorized?: boolean;
  ALPNProtocols?: string[];
  ca?: unknown;
  cert?: unknown;
  key?: unknown;
}

/** Options that would weaken or change the check of a peer if they were passed over. */
const REFUSED = ["checkServerIdentity", "crl", "passphrase", "pfx", "pskCallback", "secureContext"];

const pem = (given: unknown): string =>
  [given ?? []]
    .flat()
    .map((part) => decodeUtf8(bytesOf(part)))
    .join("\n");

class TLSSocket extends Socket {
  readonly encrypted = true;
  authorized = false;
  authorizationError: string | null = null;
  alpnProtocol: string | false = false;
  servername: string | undefined;
  #session: Established["tls"];

  constructor(options?: object) {
    if (options instanceof Socket) throw notImplemented("new tls.TLSSocket(socket)", "use tls.connect({ socket })");
    super(options);
  }

  override connect(): never {
    throw notImplemented("TLSSocket.connect", "use tls.connect");
  }

  override _established(details: Established): void {
    if (!details.tls) return super._established(details);
    const { protocol, verifyError } = (this.#session = details.tls);
    Object.assign(this, {
      authorized: !verifyError,
      authorizationError: verifyError || null,
      alpnProtocol: protocol || false,
    });
    this.emit("secureConnect");
    this.emit("secure");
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

  getPeerCertificate(): never {
    throw notImplemented("TLSSocket.getPeerCertificate");
  }
}

function toRequest(options: TlsOptions, serverName: string): TlsRequest {
  const { rejectUnauthorized, ALPNProtocols = [], ca, cert, key } = options;
  return {
    serverName,
    verify: rejectUnauthorized !== false,
    protocols: [...ALPNProtocols].map(String),
    ca: pem(ca),
    cert: pem(cert),
    key: pem(key),
  };
}

function connect(...args: unknown[]): TLSSocket {
  const [given, listener] = connectArguments(args);
  const options: TlsOptions = given;
  const refused = REFUSED.find((name) => (options as Record<string, unknown>)[name]);
  if (refused) throw notImplemented(`the ${refused} option of tls.connect`);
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
  connect,
  createServer: (): Server => new Server(),
  rootCertificates: [],
  DEFAULT_MIN_VERSION: "TLSv1.2",
  DEFAULT_MAX_VERSION: "TLSv1.3",
  ...unsupported(
    "tls",
    "SecureContext checkServerIdentity createSecureContext getCiphers",
    "give ca, cert and key to tls.connect",
  ),
};
