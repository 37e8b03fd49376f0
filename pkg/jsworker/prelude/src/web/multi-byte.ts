// The encodings of Chinese, Japanese and Korean, whose tables load only when one is asked for.
import { createMultibyteDecoder } from "@exodus/bytes/multi-byte.js";

export type Decode = (bytes: Uint8Array, stream: boolean) => string;

/** The result keeps the state of a stream from call to call. */
export function multiByteDecoder(encoding: string, fatal: boolean): Decode {
  const decode = createMultibyteDecoder(encoding, !fatal);
  return (bytes, stream) => {
    try {
      return decode(bytes as Uint8Array<ArrayBuffer>, stream);
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      const code = "ERR_ENCODING_INVALID_ENCODED_DATA";
      throw Object.assign(new TypeError(`The data is not valid ${encoding}`), { code });
    }
  };
}
