import { Blob } from "../web/blob";
import { decodeUtf8, stripBom } from "../web/encoding";
import { concatBytes } from "../web/webidl";
import { adopt, bytesOf } from "./buffer";

type Source = AsyncIterable<unknown>;

export async function bytes(source: Source): Promise<Uint8Array<ArrayBuffer>> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of source) chunks.push(bytesOf(chunk, undefined, "chunk"));
  return concatBytes(chunks);
}

const text = async (source: Source): Promise<string> => stripBom(decodeUtf8(await bytes(source)));

export default {
  bytes,
  text,
  json: async (source: Source): Promise<unknown> => JSON.parse(await text(source)),
  buffer: async (source: Source): Promise<Uint8Array> => adopt(await bytes(source)),
  arrayBuffer: async (source: Source): Promise<ArrayBuffer> => (await bytes(source)).buffer,
  blob: async (source: Source): Promise<Blob> => new Blob([await bytes(source)]),
};
