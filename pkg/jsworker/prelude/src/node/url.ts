// node:url: the library's port of Node's older parser, and the Web's URL.
import library from "unenv/node/url";
import { load } from "../core/native";
import { normalizeUrl, URL } from "../web/url";
import type * as urlPatternUnit from "../web/url-pattern";

const { domainToUnicode: toUnicode } = library as { domainToUnicode(domain: string): string };

function domainToASCII(domain: string): string {
  const href = normalizeUrl(`http://${domain}`);
  return href ? new URL(href).hostname : "";
}

export default {
  ...library,
  domainToASCII,
  domainToUnicode: (domain: string): string => toUnicode(domainToASCII(domain)),
  get URLPattern(): unknown {
    return load<typeof urlPatternUnit>("web/url-pattern").URLPattern;
  },
};
