// What createCipheriv and createDecipheriv return.
import { adopt, Buffer, bytesOf } from "../buffer";
import { coded, invalidType } from "../errors";
import { type Done, Transform } from "../stream";
import { StringDecoder } from "../string-decoder";
import { AuthenticatedMode, BlockMode, type Setup, StreamMode } from "./cipher-modes";
import { keyBytes } from "./key-object";

type Decoder = { write(bytes: Uint8Array): string; end(): string };

const CHACHA = "chacha20-poly1305";
const FULL_TAG = 16;
const GCM_TAG_LENGTHS = [4, 8, 12, 13, 14, 15, 16];
const MAX_GCM_IV = 128;

/** The length of each mode's iv. GCM takes others too. */
const IV_LENGTHS: Record<string, number> = { cbc: 16, ctr: 16, ecb: 0, gcm: 12, [CHACHA]: 12 };

const ciphers = new Map([[CHACHA, { mode: CHACHA, keyLength: 32 }]]);
for (const bits of [128, 192, 256]) {
  for (const mode of ["cbc", "ctr", "ecb", "gcm"]) ciphers.set(`aes-${bits}-${mode}`, { mode, keyLength: bits / 8 });
  ciphers.set(`aes${bits}`, { mode: "cbc", keyLength: bits / 8 });
}

export const getCiphers = (): string[] => [...ciphers.keys()].sort();

function toSetup(encrypt: boolean, name: unknown, key: unknown, iv: unknown): Setup {
  if (typeof name !== "string") throw invalidType("cipher", "of type string", name);
  const cipher = ciphers.get(name.toLowerCase());
  if (!cipher) throw coded("ERR_CRYPTO_UNKNOWN_CIPHER", `Unknown cipher; use one of ${getCiphers().join(", ")}`);
  const { mode, keyLength } = cipher;
  const ivBytes = new Uint8Array(bytesOf(iv === null ? "" : iv, undefined, "iv"));
  const fits =
    mode === "gcm" ? ivBytes.length > 0 && ivBytes.length <= MAX_GCM_IV : ivBytes.length === IV_LENGTHS[mode];
  if (!fits) throw coded("ERR_CRYPTO_INVALID_IV", "Invalid initialization vector", TypeError);
  const secret = new Uint8Array(keyBytes(key));
  if (secret.length !== keyLength) throw coded("ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length", RangeError);
  return { mode, encrypt, key: secret, iv: ivBytes };
}

const badTagLength = (length: unknown): Error =>
  coded("ERR_CRYPTO_INVALID_AUTH_TAG", `Invalid authentication tag length: ${length}`, TypeError);
const badState = (operation: string): Error =>
  coded("ERR_CRYPTO_INVALID_STATE", `Invalid state for operation ${operation}`);

function toMode(setup: Setup, tagLength = FULL_TAG): BlockMode | StreamMode {
  if (setup.mode === "ctr") return new StreamMode(setup);
  if (setup.mode === "cbc" || setup.mode === "ecb") return new BlockMode(setup);
  if (!GCM_TAG_LENGTHS.includes(tagLength)) throw badTagLength(tagLength);
  return new AuthenticatedMode(setup, tagLength);
}

export class Cipher extends Transform {
  readonly #encrypt: boolean;
  readonly #mode: BlockMode | StreamMode;
  #decoder: Decoder | undefined;
  #finished = false;

  constructor(encrypt: boolean, name: unknown, key: unknown, iv: unknown, options?: { authTagLength?: number }) {
    super(options);
    this.#encrypt = encrypt;
    this.#mode = toMode(toSetup(encrypt, name, key, iv), options?.authTagLength);
  }

  update(data: unknown, inputEncoding?: unknown, outputEncoding?: unknown): Buffer | string {
    const bytes = bytesOf(data, inputEncoding || undefined);
    if (this.#finished) throw new Error("Trying to add data in unsupported state");
    return this.#output(this.#mode.update(bytes), outputEncoding);
  }

  final(outputEncoding?: unknown): Buffer | string {
    if (this.#finished) throw badState("final");
    this.#finished = true;
    const last = this.#output(this.#mode.final(), outputEncoding);
    return typeof last === "string" ? last + this.#decoder?.end() : last;
  }

  setAutoPadding(padded: unknown): this {
    if (this.#finished) throw badState("setAutoPadding");
    if (this.#mode instanceof BlockMode) this.#mode.padded = Boolean(padded);
    return this;
  }

  setAAD(data: unknown, options?: { encoding?: string }): this {
    const bytes = bytesOf(data, options?.encoding, "aadbuf");
    if (this.#finished || !this.#authenticated("setAAD").addData(bytes)) throw badState("setAAD");
    return this;
  }

  getAuthTag(): Buffer {
    const { tag } = this.#authenticated("getAuthTag");
    if (!tag || !this.#encrypt) throw badState("getAuthTag");
    return Buffer.from(tag);
  }

  /** A tag that is shorter than authTagLength says is refused, since it would be easier to forge. */
  setAuthTag(tag: unknown, encoding?: unknown): this {
    const mode = this.#authenticated("setAuthTag");
    const bytes = new Uint8Array(bytesOf(tag, encoding, "buffer"));
    if (this.#encrypt || this.#finished || mode.tag) throw badState("setAuthTag");
    if (bytes.length !== mode.tagLength) throw badTagLength(bytes.length);
    mode.tag = bytes;
    return this;
  }

  override _transform(chunk: Uint8Array, _encoding: string, done: Done): void {
    this.push(this.update(chunk));
    done();
  }

  override _flush(done: Done): void {
    try {
      this.push(this.final());
    } catch (error) {
      return done(error as Error);
    }
    done();
  }

  #authenticated(operation: string): AuthenticatedMode {
    if (this.#mode instanceof AuthenticatedMode) return this.#mode;
    throw badState(operation);
  }

  /** A character, or a group of base64, may span two pieces. */
  #output(bytes: Uint8Array, encoding: unknown): Buffer | string {
    if (!encoding || encoding === "buffer") return adopt(bytes);
    this.#decoder ??= Reflect.construct(StringDecoder, [encoding]) as Decoder;
    return this.#decoder.write(adopt(bytes));
  }
}
