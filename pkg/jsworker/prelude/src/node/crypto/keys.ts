// Reading and making the keys of node:crypto.
import { op } from "../../core/ops";
import { asyncOp } from "../../core/task";
import { isBufferSource } from "../../web/webidl";
import { bytesOf } from "../buffer";
import { checkFunction, checkInteger, coded, invalidType, invalidValue, notImplemented } from "../errors";
import { PROMISIFIED, settleInto } from "../later";
import {
  asKeyObject,
  contentOf,
  CURVES,
  describeKey,
  type ExportOptions,
  type KeyInfo,
  type KeyObject,
  keyObjectOf,
  wrongKeyType,
} from "./key-object";

type Half = KeyInfo["type"];
type Pair = { material: string }[];

/** A key with the options of the call that takes it. */
export type KeyOptions = Record<string, unknown>;

interface PairOptions {
  modulusLength?: unknown;
  publicExponent?: unknown;
  namedCurve?: unknown;
  publicKeyEncoding?: ExportOptions;
  privateKeyEncoding?: ExportOptions;
}

export const parseKey =
  op<(data: Uint8Array | string, format: string, type: string, isPrivate: boolean, passphrase?: Uint8Array) => KeyInfo>(
    "keys.parse",
  );
export const generateOnCurve = op<(family: string) => Pair>("crypto.generateOnCurve");
const generateRsa = op<(bits: number) => Pair>("keys.generateRSA");
const generateRsaLater = asyncOp<(bits: number) => Promise<Pair>>("crypto.generateRSA");

const JWK_MEMBERS = ["kty", "crv", "x", "y", "d", "n", "e", "p", "q", "dp", "dq", "qi"];
const DER_TYPES = { public: ["spki", "pkcs1", "pkcs8", "sec1"], private: ["pkcs8", "pkcs1", "sec1"] };

export function keyOptionsOf(given: unknown): KeyOptions {
  if (typeof given === "string" || isBufferSource(given) || asKeyObject(given)) return { key: given };
  if (typeof given === "object" && given !== null) return given as KeyOptions;
  throw invalidType("key", "of type string or an instance of Buffer, KeyObject or CryptoKey", given);
}

/** Takes a key in any of Node's forms. A private key will do where a public one is wanted. */
export function readKey(given: unknown, half: Half): KeyInfo {
  const { key, format = "pem", type = "", encoding, passphrase } = keyOptionsOf(given);
  const object = asKeyObject(key);
  if (object) {
    const content = contentOf(object);
    if (!(content instanceof Uint8Array) && (half === "public" || content.type === half)) return content;
    throw wrongKeyType(object.type, half === "public" ? "private or public" : half);
  }
  if (format === "jwk") {
    if (typeof key !== "object" || key === null) throw invalidType("key.key", "of type object", key);
    return parseKey(JSON.stringify(key, JWK_MEMBERS), format, "", half === "private");
  }
  if (format !== "pem" && format !== "der") throw invalidValue("options.format", "is invalid", format);
  if (format === "der" && !DER_TYPES[half].includes(type as string)) {
    throw invalidValue("options.type", "is invalid", type);
  }
  const secret = passphrase === undefined ? undefined : bytesOf(passphrase, encoding, "key.passphrase");
  return parseKey(bytesOf(key, encoding, "key.key"), format, String(type), half === "private", secret);
}

export function createPrivateKey(given: unknown): KeyObject {
  if (asKeyObject(given)) throw invalidType("key", "of type string or an instance of Buffer", given);
  return keyObjectOf(readKey(given, "private"));
}

export function createPublicKey(given: unknown): KeyObject {
  const type = asKeyObject(keyOptionsOf(given).key)?.type ?? "private";
  if (type !== "private") throw wrongKeyType(type, "private");
  const key = readKey(given, "public");
  return keyObjectOf(key.type === "public" ? key : describeKey(key.material, true));
}

/** Takes a NIST curve by either of its names. */
export function curveFamily(name: unknown): string {
  if (typeof name !== "string") throw invalidType("curve", "of type string", name);
  const found = [...CURVES].find((names) => names.includes(name));
  if (found) return found[0];
  throw coded("ERR_CRYPTO_INVALID_CURVE", `Invalid EC curve name; use ${[...CURVES.values()].join(", ")}`, TypeError);
}

function rsaBits({ modulusLength, publicExponent = 65537 }: PairOptions): number {
  if (publicExponent !== 65537) throw notImplemented("an RSA key whose publicExponent is not 65537");
  return checkInteger(modulusLength, "options.modulusLength", 1024, 4096);
}

function familyOf(type: unknown, options: PairOptions): string {
  if (type === "ec") return curveFamily(options.namedCurve);
  if (type === "ed25519") return "Ed25519";
  if (type === "x25519") return "X25519";
  throw notImplemented(`a key pair of type ${String(type)}`, "use rsa, ec, ed25519 or x25519");
}

function encodePair(pair: Pair, options: PairOptions): { publicKey: unknown; privateKey: unknown } {
  const [publicKey, privateKey] = [options.publicKeyEncoding, options.privateKeyEncoding].map((encoding, index) => {
    const key = keyObjectOf(describeKey(pair[index].material, false));
    return encoding ? key.export(encoding) : key;
  });
  return { publicKey, privateKey };
}

export function generateKeyPairSync(type: unknown, options: PairOptions = {}): object {
  const pair = type === "rsa" ? generateRsa(rsaBits(options)) : generateOnCurve(familyOf(type, options));
  return encodePair(pair, options);
}

function generateLater(type: unknown, options: PairOptions = {}): Promise<ReturnType<typeof encodePair>> {
  const pair = type === "rsa" ? generateRsaLater(rsaBits(options)) : generateOnCurve(familyOf(type, options));
  return Promise.resolve(pair).then((made) => encodePair(made, options));
}

export function generateKeyPair(type: unknown, ...rest: unknown[]): void {
  const callback = checkFunction(rest.pop());
  settleInto(generateLater(type, rest[0] as PairOptions), callback, (pair) => [pair.publicKey, pair.privateKey]);
}

Object.assign(generateKeyPair, {
  [PROMISIFIED]: async (type: unknown, options?: PairOptions): Promise<object> => generateLater(type, options),
});
