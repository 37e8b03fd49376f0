// The frames of RFC 6455, as a client writes them and reads them.
import { concatBytes } from "../web/webidl";
import { coded } from "./errors";
import type { SocketReader } from "./socket-reader";

export const CONTINUATION = 0;
export const TEXT = 1;
export const BINARY = 2;
export const CLOSE = 8;
export const PING = 9;
export const PONG = 10;

const FINAL = 0x80;
const RESERVED = 0x70;
const MASKED = 0x80;
const MASK_SIZE = 4;
const LENGTH_IN_2_BYTES = 126;
const LENGTH_IN_8_BYTES = 127;

export interface Frame {
  final: boolean;
  opcode: number;
  payload: Uint8Array;
}

export const badFrame = (): Error => coded("EPROTO", "What was written to an upgraded socket is not a WebSocket frame");

/** The mask is zero, so the payload stands as it is. */
export function encodeFrame(opcode: number, payload: Uint8Array): Uint8Array {
  const { length } = payload;
  const width = length < LENGTH_IN_2_BYTES ? 0 : length < 2 ** 16 ? 2 : 8;
  const head = new Uint8Array(2 + width + MASK_SIZE);
  const view = new DataView(head.buffer);
  head[0] = FINAL | opcode;
  head[1] = MASKED | (width === 0 ? length : width === 2 ? LENGTH_IN_2_BYTES : LENGTH_IN_8_BYTES);
  if (width === 2) view.setUint16(2, length);
  if (width === 8) view.setBigUint64(2, BigInt(length));
  return concatBytes([head, payload]);
}

/** Resolves to null if the bytes end first. */
export async function readFrame(reader: SocketReader): Promise<Frame | null> {
  const head = await reader.exactly(2);
  if (!head) return null;
  if (head[0] & RESERVED || head[1] & MASKED) throw badFrame();
  const width = head[1] < LENGTH_IN_2_BYTES ? 0 : head[1] === LENGTH_IN_2_BYTES ? 2 : 8;
  const length = width === 0 ? head[1] : (await reader.exactly(width))?.reduce((sum, byte) => sum * 256 + byte, 0);
  const payload = length === undefined ? null : await reader.exactly(length);
  return payload && { final: Boolean(head[0] & FINAL), opcode: head[0] & 0x0f, payload };
}
