import { op } from "../core/ops";
import { type Bytes, requireArguments } from "./webidl";

const encodeLatin1 = op<(text: string) => string>("base64.btoa");
const decodeLatin1 = op<(text: string) => string>("base64.atob");

export const encodeBase64 = op<(bytes: Uint8Array) => string>("base64.encode");
/** Forgives white space and missing padding. */
export const decodeBase64 = op<(text: string | Uint8Array) => Bytes>("base64.decode");

export function btoa(data: unknown): string {
  requireArguments(arguments.length, 1, "btoa");
  return encodeLatin1(`${data}`);
}

export function atob(data: unknown): string {
  requireArguments(arguments.length, 1, "atob");
  return decodeLatin1(`${data}`);
}
