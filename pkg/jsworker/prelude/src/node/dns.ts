// node:dns and node:dns/promises. The other side is internal/js/netservice/dns.go.
import { openStream } from "../core/stream";
import { checkFunction, invalidType, notImplemented, unsupported } from "./errors";
import { isIP } from "./ip";
import { PROMISIFIED, settleInto } from "./later";

type Address = { address: string; family: number };
type LookupOptions = number | { family?: number | string; all?: boolean };
type Query = (...args: never[]) => Promise<unknown>;

const RECORDS = { A: "4", AAAA: "6", CNAME: "Cname", MX: "Mx", NS: "Ns", SRV: "Srv", TXT: "Txt" };
const CODES =
  "NODATA FORMERR SERVFAIL NOTFOUND NOTIMP REFUSED BADQUERY BADNAME BADFAMILY BADRESP CONNREFUSED TIMEOUT CANCELLED";

async function ask(type: string, hostname: unknown): Promise<unknown[]> {
  if (typeof hostname !== "string") throw invalidType("hostname", "of type string", hostname);
  const stream = openStream("dns", JSON.stringify({ type, name: hostname }));
  try {
    return JSON.parse((await stream.readText()) as string) as unknown[];
  } catch (error) {
    throw Object.assign(error as Error, { hostname });
  } finally {
    stream.close();
  }
}

async function lookup(hostname: unknown, options?: LookupOptions): Promise<Address | Address[]> {
  const { family = 0, all = false } = typeof options === "object" ? (options ?? {}) : { family: options };
  const type = String(family).endsWith("4") ? "A" : String(family).endsWith("6") ? "AAAA" : "IP";
  const found = isIP(hostname) ? [hostname] : await ask(type, hostname);
  const addresses = found.map((address) => ({ address: String(address), family: isIP(address) }));
  return all ? addresses : addresses[0];
}

async function resolve(hostname: unknown, type = "A"): Promise<unknown[]> {
  if (!Object.hasOwn(RECORDS, type)) {
    throw notImplemented(`dns.resolve of ${type} records`, `the types are ${Object.keys(RECORDS).join(", ")}`);
  }
  return ask(type, hostname);
}

function resolver(type: string): Query {
  return async (hostname: unknown, options?: { ttl?: boolean }) => {
    const records = await ask(type, hostname);
    return options?.ttl ? records.map((address) => ({ address, ttl: 0 })) : records;
  };
}

const queries: Record<string, Query> = {
  lookup,
  resolve,
  reverse: (address: unknown) => ask("PTR", address),
  ...Object.fromEntries(Object.entries(RECORDS).map(([type, suffix]) => [`resolve${suffix}`, resolver(type)])),
};

function callbackForm(query: Query): (...args: unknown[]) => void {
  const results = (answer: unknown): unknown[] =>
    Array.isArray(answer) ? [answer] : [(answer as Address).address, (answer as Address).family];
  const start = (...args: unknown[]): void => {
    const callback = checkFunction(args.pop());
    settleInto(query(...(args as never[])), callback, results);
  };
  return Object.assign(start, { [PROMISIFIED]: query });
}

const shared = {
  ...Object.fromEntries(CODES.split(" ").map((name) => [name, `E${name}`])),
  ADDRCONFIG: 32,
  ALL: 16,
  V4MAPPED: 8,
  getServers: (): string[] => [],
  getDefaultResultOrder: (): string => "verbatim",
  ...unsupported("dns", "Resolver setDefaultResultOrder setServers", "the operator chooses the resolver"),
  ...unsupported("dns", "lookupService resolveAny resolveCaa resolveNaptr resolvePtr resolveSoa resolveTlsa"),
};

export const promises = { ...shared, ...queries };

export default {
  ...shared,
  ...Object.fromEntries(Object.entries(queries).map(([name, query]) => [name, callbackForm(query)])),
  promises,
};
