// The steps of making, importing and exporting a key that every algorithm shares.
import { DOMException } from "../dom-exception";
import { type Bytes, isBufferSource, isObject, toEnum, toSequence, unsharedBytes } from "../webidl";
import {
  type Algorithm,
  badAccess,
  badData,
  type Format,
  type Jwk,
  type Params,
  required,
  toParams,
  unsupported,
  upperCase,
} from "./algorithm";
import { asymmetricAlgorithms } from "./asymmetric";
import { type CryptoKey, type KeyState, makeKey, type Usage } from "./key";
import { readParameters } from "./parameters";
import { secretAlgorithms } from "./secret";

const algorithms = new Map(
  [...secretAlgorithms, ...asymmetricAlgorithms].map((algorithm) => [algorithm.name.toUpperCase(), algorithm]),
);

type Having<Operation extends keyof Algorithm> = Algorithm & Required<Pick<Algorithm, Operation>>;

/** Finds the algorithm that an identifier names, if it has this operation. `api` is for the error. */
export function normalize<Operation extends keyof Algorithm>(
  identifier: unknown,
  operation: Operation,
  api: string,
): [Having<Operation>, Params] {
  const params = toParams(identifier);
  const name = `${required(params, "name")}`;
  const algorithm = algorithms.get(upperCase(name));
  const onlyWraps = algorithm?.name === "AES-KW" && (api === "encrypt" || api === "decrypt");
  if (!algorithm?.[operation] || onlyWraps) throw unsupported(`${api} does not support the algorithm "${name}"`);
  return [algorithm as Having<Operation>, readParameters(params, algorithm.name, operation)];
}

export function toFormat(value: unknown): Format {
  return toEnum(value, ["raw", "spki", "pkcs8", "jwk"], "The format of a key");
}

function requireUsages(usages: Usage[], allowed: Usage[], what: string): void {
  const wrong = usages.find((usage) => !allowed.includes(usage));
  if (wrong) throw new DOMException(`${what} cannot have the usage "${wrong}"`, "SyntaxError");
}

export async function generateKey(
  identifier: unknown,
  extractable: boolean,
  usages: Usage[],
): Promise<CryptoKey | Record<string, CryptoKey>> {
  const [algorithm, params] = normalize(identifier, "generate", "generateKey");
  requireUsages(usages, Object.values(algorithm.usages).flat(), `A ${algorithm.name} key`);
  const keys = (await algorithm.generate(params)).map((data) =>
    makeKey({
      ...data,
      extractable: extractable || data.type === "public",
      usages: usages.filter((usage) => algorithm.usages[data.type]?.includes(usage)),
    }),
  );
  return keys.length === 1 ? keys[0] : Object.fromEntries(keys.map((key) => [`${key.type}Key`, key]));
}

function checkJwk({ alg, ext, key_ops: givenOperations, use }: Jwk, algorithm: Algorithm, key: KeyState): void {
  const fitting = algorithm.jwkAlgs?.(key.algorithm);
  if (alg !== undefined && fitting?.includes(`${alg}`) === false) {
    throw badData(`The JWK's "alg" is "${alg}", but this key needs "${fitting[0]}"`);
  }
  if (ext !== undefined && !ext && key.extractable) {
    throw badData('A JWK with "ext": false cannot be imported as extractable');
  }
  const purpose = algorithm.sign ? "sig" : "enc";
  if (use !== undefined && key.usages.length > 0 && use !== purpose) {
    throw badData(`The JWK's "use" is "${use}", but ${algorithm.name} needs "${purpose}"`);
  }
  if (givenOperations === undefined) return;
  const operations = toSequence(givenOperations, 'The JWK\'s "key_ops"', (operation) => `${operation}`);
  if (new Set(operations).size < operations.length) {
    throw badData('The JWK\'s "key_ops" must be a list with no repeats');
  }
  const missing = key.usages.find((usage) => !operations.includes(usage));
  if (missing) throw badData(`The JWK's "key_ops" does not allow "${missing}"`);
}

export function importKey(
  format: Format,
  keyData: unknown,
  identifier: unknown,
  extractable: boolean,
  usages: Usage[],
): CryptoKey {
  return importNormalized(format, keyData, normalize(identifier, "import", "importKey"), extractable, usages);
}

/** The type of key that the data claims to be, which decides its usages before the data is checked. */
function claimedType(algorithm: Algorithm, format: Format, data: Uint8Array | Jwk): KeyState["type"] {
  if (algorithm.usages.secret) return "secret";
  return format === "pkcs8" || (format === "jwk" && (data as Jwk).d !== undefined) ? "private" : "public";
}

export function importNormalized(
  format: Format,
  keyData: unknown,
  [algorithm, params]: [Algorithm, Params],
  extractable: boolean,
  usages: Usage[],
): CryptoKey {
  if (format === "jwk" && (!isObject(keyData) || isBufferSource(keyData))) {
    throw new TypeError('A key in the format "jwk" must be an object');
  }
  const data = format === "jwk" ? (keyData as Jwk) : unsharedBytes(keyData, `A key in the format "${format}"`);
  const type = claimedType(algorithm, format, data);
  const isKnownFormat = algorithm.formats.includes(format);
  if (isKnownFormat || type === "secret") {
    requireUsages(usages, algorithm.usages[type] ?? [], `A ${type} ${algorithm.name} key`);
  }
  if (!isKnownFormat) {
    throw unsupported(`A ${algorithm.name} key is imported as ${algorithm.formats.join(" or ")}, not as ${format}`);
  }
  if (extractable && !algorithm.export) {
    throw new DOMException(`A ${algorithm.name} key cannot be extractable`, "SyntaxError");
  }
  const key = { ...algorithm.import(params, format, data), extractable, usages };
  if (format === "jwk") checkJwk(data as Jwk, algorithm, key);
  return makeKey(key);
}

export function exportKey(format: Format, key: KeyState): Bytes | Jwk {
  const [algorithm] = normalize(key.algorithm.name, "export", "exportKey");
  if (!key.extractable) throw badAccess("The key is not extractable");
  const exported = algorithm.export(key, format);
  if (exported instanceof Uint8Array) return exported;
  // An ECDSA key is not tied to a hash, so its JWK names none.
  const alg = key.algorithm.namedCurve ? undefined : algorithm.jwkAlgs?.(key.algorithm)[0];
  return { ...exported, ...(alg && { alg }), key_ops: [...key.usages], ext: true };
}
