// The algorithms whose keys come in pairs. Go parses, checks and writes the keys.
import { op } from "../../core/ops";
import { asyncOp } from "../../core/task";
import { decodeBase64 } from "../base64";
import type { Bytes } from "../webidl";
import {
  type Algorithm,
  badAccess,
  badOperation,
  type Format,
  hashOf,
  hashParam,
  hashSuffix,
  type Jwk,
  optionalBytes,
  type Params,
  required,
  requiredBytes,
  truncateBits,
} from "./algorithm";
import { type KeyAlgorithm, type KeyData, type KeyState, stateOf } from "./key";

type Key = KeyData["material"];

interface KeyInfo {
  type: "public" | "private";
  material: string;
  modulusLength?: number;
  publicExponent?: string;
}

// A family is "RSA" or the name of a curve.
const generateRsa = asyncOp<(bits: number) => Promise<KeyInfo[]>>("crypto.generateRSA");
const generateOnCurve = op<(family: string) => KeyInfo[]>("crypto.generateOnCurve");
const importKey = op<(family: string, format: Format, data: Uint8Array | string) => KeyInfo>("crypto.importKey");
const exportKey = op<(key: Key, format: Format) => Bytes | Jwk>("crypto.exportKey");
const sign = op<(name: string, key: Key, data: Uint8Array, hash: string, saltLength: number) => Bytes>("crypto.sign");
const verify =
  op<(name: string, key: Key, data: Uint8Array, hash: string, saltLength: number, signature: Uint8Array) => boolean>(
    "crypto.verify",
  );
const oaep =
  op<(encrypt: boolean, key: Key, data: Uint8Array, hash: string, label: Uint8Array | undefined) => Bytes>(
    "crypto.oaep",
  );
const agree = op<(privateKey: Key, publicKey: Key) => Bytes>("crypto.agree");

const JWK_MEMBERS = ["kty", "crv", "x", "y", "d", "n", "e", "p", "q", "dp", "dq", "qi"];

function toKeyData({ type, material, modulusLength, publicExponent }: KeyInfo, algorithm: KeyAlgorithm): KeyData {
  return {
    type,
    material,
    algorithm: publicExponent
      ? { ...algorithm, modulusLength, publicExponent: decodeBase64(publicExponent) }
      : algorithm,
  };
}

type KeyOperations = Pick<Algorithm, "name" | "formats" | "generate" | "import" | "export">;

function keysOf(name: string, describe: (params: Params) => [family: string, algorithm: KeyAlgorithm]): KeyOperations {
  return {
    name,
    formats: name.startsWith("RSA") ? ["spki", "pkcs8", "jwk"] : ["raw", "spki", "pkcs8", "jwk"],
    async generate(params) {
      const [family, algorithm] = describe(params);
      const pair = family === "RSA" ? await generateRsa(rsaBits(params)) : generateOnCurve(family);
      return pair.map((info) => toKeyData(info, algorithm));
    },
    import(params, format, data) {
      const [family, algorithm] = describe(params);
      return toKeyData(
        importKey(family, format, data instanceof Uint8Array ? data : JSON.stringify(data, JWK_MEMBERS)),
        algorithm,
      );
    },
    export: (key, format) => exportKey(key.material, format),
  };
}

function rsaBits(params: Params): number {
  const exponent = requiredBytes(params, "publicExponent").reduce((number, byte) => number * 256 + byte, 0);
  if (exponent !== 65537) {
    throw badOperation("RSA keys are generated with the public exponent 65537 only: new Uint8Array([1, 0, 1])");
  }
  return params.modulusLength as number;
}

const rsaKeys = (name: string): KeyOperations =>
  keysOf(name, (params) => ["RSA", { name, hash: { name: hashParam(params) } }]);
const edwardsKeys = (name: string): KeyOperations => keysOf(name, () => [name, { name }]);

function curveKeys(name: string): KeyOperations {
  return keysOf(name, (params) => {
    const namedCurve = params.namedCurve as string;
    return [namedCurve, { name, namedCurve }];
  });
}

function signing(
  keys: KeyOperations,
  settings: (params: Params, key: KeyState) => [hash: string, saltLength: number],
): Algorithm {
  return {
    ...keys,
    usages: { private: ["sign"], public: ["verify"] },
    sign: (params, key, data) => sign(keys.name, key.material, data, ...settings(params, key)),
    verify: (params, key, data, signature) =>
      verify(keys.name, key.material, data, ...settings(params, key), signature),
  };
}

function agreeing(keys: KeyOperations): Algorithm {
  return {
    ...keys,
    usages: { private: ["deriveKey", "deriveBits"], public: [] },
    derive(params, key, bits) {
      const peer = stateOf(required(params, "public"));
      if (
        peer.type !== "public" ||
        peer.algorithm.name !== keys.name ||
        peer.algorithm.namedCurve !== key.algorithm.namedCurve
      ) {
        throw badAccess(`The algorithm's "public" must be a public ${keys.name} key on the same curve`);
      }
      const secret = agree(key.material, peer.material);
      if (bits !== null && bits > secret.length * 8) {
        throw badOperation(`These keys give at most ${secret.length * 8} bits`);
      }
      return bits === null ? secret : truncateBits(secret, bits);
    },
  };
}

export const asymmetricAlgorithms: Algorithm[] = [
  {
    ...signing(rsaKeys("RSASSA-PKCS1-v1_5"), (_params, key) => [hashOf(key.algorithm), 0]),
    jwkAlgs: (algorithm) => [`RS${hashSuffix(algorithm)}`],
  },
  {
    ...signing(rsaKeys("RSA-PSS"), (params, key) => [hashOf(key.algorithm), params.saltLength as number]),
    jwkAlgs: (algorithm) => [`PS${hashSuffix(algorithm)}`],
  },
  {
    ...rsaKeys("RSA-OAEP"),
    usages: { private: ["decrypt", "unwrapKey"], public: ["encrypt", "wrapKey"] },
    jwkAlgs: (algorithm) => [hashOf(algorithm) === "SHA-1" ? "RSA-OAEP" : `RSA-OAEP-${hashSuffix(algorithm)}`],
    crypt: (params, key, data, encrypt) =>
      oaep(encrypt, key.material, data, hashOf(key.algorithm), optionalBytes(params, "label")),
  },
  {
    ...signing(curveKeys("ECDSA"), (params) => [hashParam(params), 0]),
    jwkAlgs: ({ namedCurve }) => [namedCurve === "P-521" ? "ES512" : `ES${namedCurve?.slice("P-".length)}`],
  },
  { ...signing(edwardsKeys("Ed25519"), () => ["", 0]), jwkAlgs: () => ["Ed25519", "EdDSA"] },
  agreeing(curveKeys("ECDH")),
  agreeing(edwardsKeys("X25519")),
];
