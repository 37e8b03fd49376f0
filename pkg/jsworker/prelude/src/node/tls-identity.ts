// A peer's certificate, for programs that check it themselves. The host describes it in netservice/certificate.go.
import { URL } from "../web/url";
import { Buffer } from "./buffer";
import { coded } from "./errors";
import { isIP, isIPv6 } from "./ip";

export interface PeerCertificate {
  subject?: { CN?: string | string[] };
  subjectaltname?: string;
  raw?: Buffer;
}

export function toPeerCertificate(described: Record<string, unknown>): PeerCertificate {
  return { ...described, raw: Buffer.from(described.raw as string, "base64") };
}

const labelsOf = (name: string): string[] => name.toLowerCase().replace(/\.$/, "").split(".");
const canonical = (address: string): string => (isIPv6(address) ? new URL(`http://[${address}]`).host : address);

/** A wildcard stands for the whole of the first label, and never for one beneath a top-level domain. */
function covers(pattern: string, host: string): boolean {
  const wanted = labelsOf(host);
  const given = labelsOf(pattern);
  if (given[0] === "*" && given.length > 2) given[0] = wanted[0];
  return !wanted.includes("") && given.join(".") === wanted.join(".");
}

export function checkServerIdentity(host: string, peer: PeerCertificate): Error | undefined {
  const altNames = peer.subjectaltname?.split(", ") ?? [];
  const ofKind = (kind: string): string[] =>
    altNames.filter((name) => name.startsWith(kind)).map((name) => name.slice(kind.length));
  const names = ofKind("DNS:").length > 0 ? ofKind("DNS:") : [peer.subject?.CN ?? []].flat();
  const valid = isIP(host)
    ? ofKind("IP Address:").some((address) => canonical(address) === canonical(host))
    : names.some((name) => covers(name, host));
  if (valid) return undefined;
  const reason = `Host: ${host}. is not in the cert's altnames: ${peer.subjectaltname ?? ""}`;
  const error = coded("ERR_TLS_CERT_ALTNAME_INVALID", `Hostname/IP does not match certificate's altnames: ${reason}`);
  return Object.assign(error, { reason, host, cert: peer });
}
