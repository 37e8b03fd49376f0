// Normalising an algorithm: its members are read once and checked, before anything else is looked at.
import { toUnsigned, unsharedBytes } from "../webidl";
import { type Params, required, toHash, unsupported } from "./algorithm";
import { stateOf } from "./key";

type Convert = (value: unknown, member: string) => unknown;

/** The members of a dictionary, in the order in which they are read. A name that ends in ? is optional. */
type Dictionary = Record<string, Convert>;

const bytes: Convert = (value, member) => new Uint8Array(unsharedBytes(value, `The algorithm's ${member}`));
const hash: Convert = toHash;
const key: Convert = (value) => stateOf(value) && value;

function unsigned(bits: number): Convert {
  return (value, member) => toUnsigned(value, 2 ** bits - 1, `The algorithm's ${member}`);
}

const CURVES = ["P-256", "P-384", "P-521"];

function namedCurve(value: unknown): string {
  const name = `${value}`;
  if (!CURVES.includes(name)) {
    throw unsupported(`The curve "${name}" is not supported; use one of ${CURVES.join(", ")}`);
  }
  return name;
}

function bigInteger(value: unknown, member: string): unknown {
  if (!(value instanceof Uint8Array)) throw new TypeError(`The algorithm's ${member} must be a Uint8Array`);
  return bytes(value, member);
}

const AES = { generate: { length: unsigned(16) }, keyBits: { length: unsigned(16) } };
const HMAC = { hash, "length?": unsigned(32) };
const CURVE = { generate: { namedCurve }, import: { namedCurve } };
const RSA = { generate: { modulusLength: unsigned(32), publicExponent: bigInteger, hash }, import: { hash } };
const signing = (members: Dictionary) => ({ sign: members, verify: members });

const DICTIONARIES: Record<string, Record<string, Dictionary>> = {
  "AES-CBC": { ...AES, crypt: { iv: bytes } },
  "AES-CTR": { ...AES, crypt: { counter: bytes, length: unsigned(8) } },
  "AES-GCM": { ...AES, crypt: { "additionalData?": bytes, iv: bytes, "tagLength?": unsigned(8) } },
  "AES-KW": AES,
  ECDH: { ...CURVE, derive: { public: key } },
  ECDSA: { ...CURVE, ...signing({ hash }) },
  HKDF: { derive: { hash, info: bytes, salt: bytes } },
  HMAC: { generate: HMAC, import: HMAC, keyBits: HMAC },
  PBKDF2: { derive: { hash, iterations: unsigned(32), salt: bytes } },
  "RSA-OAEP": { ...RSA, crypt: { "label?": bytes } },
  "RSA-PSS": { ...RSA, ...signing({ saltLength: unsigned(32) }) },
  "RSASSA-PKCS1-v1_5": RSA,
  X25519: { derive: { public: key } },
};

/** Copies the members that an algorithm takes for an operation. */
export function readParameters(given: Params, algorithm: string, operation: string): Params {
  const params: Params = {};
  for (const [entry, convert] of Object.entries(DICTIONARIES[algorithm]?.[operation] ?? {})) {
    const isOptional = entry.endsWith("?");
    const member = isOptional ? entry.slice(0, -1) : entry;
    const value = isOptional ? given[member] : required(given, member);
    if (value !== undefined) params[member] = convert(value, member);
  }
  return params;
}
