// net.isIP and its kin.
import { normalizeUrl } from "../web/url";

const IPV4 = /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)$/;
const IPV6_WITH_ZONE = /^([\da-f:.]+)(?:%[\w.:-]+)?$/i;

export const isIPv4 = (text: unknown): boolean => IPV4.test(String(text));

export function isIPv6(text: unknown): boolean {
  const address = IPV6_WITH_ZONE.exec(String(text))?.[1];
  return address !== undefined && normalizeUrl(`http://[${address}]`) !== undefined;
}

export const isIP = (text: unknown): number => (isIPv4(text) ? 4 : isIPv6(text) ? 6 : 0);
