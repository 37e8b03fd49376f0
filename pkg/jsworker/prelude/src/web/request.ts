import { load } from "../core/native";
import type { AbortSignal } from "./abort";
import { Body, cloneContent, extractContent, hasBody, takePayload } from "./body";
import { type ByteSource, type Content, isWhole } from "./payload";
import { headerList, type Headers, isToken, type RawHeaders, toHeaderList, wrapHeaders } from "./headers";
import { normalizeUrl, requireUrl } from "./url";
import { defineInterface, hasBrand, INTERNAL, isObject, requireArguments, toDictionary, toEnum } from "./webidl";
import type * as abortUnit from "./abort";

const signals = () => load<typeof abortUnit>("web/abort");

const CHOICES = {
  cache: ["default", "no-store", "reload", "no-cache", "force-cache", "only-if-cached"],
  credentials: ["same-origin", "omit", "include"],
  mode: ["cors", "same-origin", "no-cors"],
  redirect: ["follow", "error", "manual"],
  referrerPolicy: [
    "",
    "no-referrer",
    "no-referrer-when-downgrade",
    "same-origin",
    "origin",
    "strict-origin",
    "origin-when-cross-origin",
    "strict-origin-when-cross-origin",
    "unsafe-url",
  ],
};

type Options = Record<keyof typeof CHOICES | "integrity" | "referrer", string> & { keepalive: boolean };

const DEFAULT_OPTIONS: Options = {
  cache: "default",
  credentials: "same-origin",
  mode: "cors",
  redirect: "follow",
  referrerPolicy: "",
  integrity: "",
  referrer: "about:client",
  keepalive: false,
};

export type RequestInit = Partial<
  Record<keyof Options | "body" | "duplex" | "headers" | "method" | "priority" | "signal" | "window", unknown>
>;

interface State {
  method: string;
  url: string;
  urlParsed: boolean;
  headers: RawHeaders;
  content: Content;
  options: Options;
  /** What aborts it: a signal, another request, the host, or nothing. */
  follows: AbortSignal | Request | "host" | null;
}

function toMethod(value: unknown): string {
  const method = `${value}`;
  if (!isToken(method)) throw new TypeError(`${JSON.stringify(method)} is not a valid HTTP method`);
  const upper = method.toUpperCase();
  if (["CONNECT", "TRACE", "TRACK"].includes(upper)) throw new TypeError(`The HTTP method ${upper} is not allowed`);
  return ["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS", "PATCH"].includes(upper) ? upper : method;
}

const toReferrer = (text: string): string => text && requireUrl(text);

/** What a request takes from the one that it is made of. Any init makes it the maker's own, with no referrer. */
function inheritedOptions({ options }: State, init: RequestInit): Options {
  const { referrer, referrerPolicy } = DEFAULT_OPTIONS;
  if (options.referrer === referrer && options.referrerPolicy === referrerPolicy) return options;
  const members = [...Object.keys(options), "body", "duplex", "headers", "method", "priority", "signal", "window"];
  const isEmpty = members.every((name) => init[name as keyof RequestInit] === undefined);
  return isEmpty ? options : { ...options, referrer, referrerPolicy };
}

function toOptions(init: RequestInit, inherited: Options): Options {
  const options = { ...inherited };
  for (const name of Object.keys(CHOICES) as (keyof typeof CHOICES)[]) {
    const value = init[name];
    if (value !== undefined) options[name] = toEnum(value, CHOICES[name], `The ${name} of a request`);
  }
  const { duplex, integrity, keepalive, priority, referrer, window } = init;
  if (duplex !== undefined) toEnum(duplex, ["half"], "The duplex of a request");
  if (priority !== undefined) toEnum(priority, ["auto", "high", "low"], "The priority of a request");
  if (window !== undefined && window !== null) throw new TypeError("The window of a request can only be null");
  if (integrity !== undefined) options.integrity = `${integrity}`;
  if (keepalive !== undefined) options.keepalive = Boolean(keepalive);
  if (referrer !== undefined) options.referrer = toReferrer(`${referrer}`);
  if (options.cache === "only-if-cached" && options.mode !== "same-origin") {
    throw new TypeError('A request whose cache is "only-if-cached" needs the mode "same-origin"');
  }
  return options;
}

function refuseCredentials(url: string): string {
  // In a serialised URL, an @ before the path can only end the credentials.
  if (url.includes("@") && /^[^/?#]*\/\/[^/?#]*@/.test(url)) {
    throw new TypeError("The URL of a Request cannot hold a user name or a password; use an Authorization header");
  }
  return url;
}

function toState(input: unknown, given: RequestInit | undefined, checkUrl = refuseCredentials): State {
  const parent = isRequest(input) ? input : null;
  const inherited = parent && stateOf(parent);
  const url = inherited?.url ?? checkUrl(requireUrl(`${input}`));
  const init = toDictionary(given, "The init of a request");
  const { body, headers: headersInit, method: methodInit, signal } = init;
  const method = methodInit === undefined ? (inherited?.method ?? "GET") : toMethod(methodInit);
  const options = toOptions(init, inherited ? inheritedOptions(inherited, init) : DEFAULT_OPTIONS);
  if (options.mode === "no-cors" && !["GET", "HEAD", "POST"].includes(method)) {
    throw new TypeError(`A request whose mode is "no-cors" cannot have the method ${method}`);
  }
  if (signal !== undefined && signal !== null && !hasBrand("AbortSignal", signal)) {
    throw new TypeError("The signal of a request must be an AbortSignal");
  }
  const follows = signal === undefined ? parent : (signal as AbortSignal | null);
  const headers = headersInit === undefined ? headerList(inherited?.headers ?? "").slice() : toHeaderList(headersInit);

  const ownBody = body !== undefined && body !== null;
  if ((method === "GET" || method === "HEAD") && (ownBody || (parent && hasBody(parent)))) {
    throw new TypeError(`A ${method} request cannot have a body`);
  }
  const content = ownBody ? extractContent(body, headers) : parent && takePayload(parent);
  if (ownBody && options.keepalive && !isWhole(content)) {
    throw new TypeError("The body of a keepalive request cannot be a stream");
  }
  return { method, url, urlParsed: inherited?.urlParsed ?? true, headers, content, options, follows };
}

let isRequest: (value: unknown) => value is Request;
let stateOf: (request: Request) => State;
/** Aborts an incoming request's signal, at no cost if nobody has asked for it. */
let abortRequest: (request: Request, reason?: unknown) => void;
/** The signal that a request follows, if it can be aborted at all. */
let followedSignal: (request: Request) => AbortSignal | null;

export class Request extends Body {
  readonly #state: State;
  #headers: Headers | undefined;
  #signal: AbortSignal | undefined;
  #aborted: { reason: unknown } | undefined;

  constructor(input: unknown, init: RequestInit | State | undefined = undefined) {
    requireArguments(arguments.length, 1, "Request");
    const state = input === INTERNAL ? (init as State) : toState(input, init as RequestInit);
    super(state.content);
    state.content = null;
    this.#state = state;
  }

  #ownSignal(): AbortSignal {
    if (!this.#signal) {
      const followed = this.#state.follows === "host" ? null : followedSignal(this);
      this.#signal = signals().dependentSignal(followed ? [followed] : []);
      if (this.#aborted) signals().abortSignal(this.#signal, this.#aborted.reason);
    }
    return this.#signal;
  }

  get method(): string {
    return this.#state.method;
  }

  get url(): string {
    const state = this.#state;
    if (!state.urlParsed) {
      state.url = normalizeUrl(state.url) ?? state.url;
      state.urlParsed = true;
    }
    return state.url;
  }

  get headers(): Headers {
    return (this.#headers ??= wrapHeaders((this.#state.headers = headerList(this.#state.headers)), false));
  }

  get signal(): AbortSignal {
    return this.#ownSignal();
  }

  get cache(): string {
    return this.#state.options.cache;
  }

  get credentials(): string {
    return this.#state.options.credentials;
  }

  get destination(): string {
    return "";
  }

  get duplex(): string {
    return "half";
  }

  get integrity(): string {
    return this.#state.options.integrity;
  }

  get isHistoryNavigation(): boolean {
    return false;
  }

  get isReloadNavigation(): boolean {
    return false;
  }

  get keepalive(): boolean {
    return this.#state.options.keepalive;
  }

  get mode(): string {
    return this.#state.options.mode;
  }

  get redirect(): string {
    return this.#state.options.redirect;
  }

  get referrer(): string {
    return this.#state.options.referrer;
  }

  get referrerPolicy(): string {
    return this.#state.options.referrerPolicy;
  }

  clone(): Request {
    const state = this.#state;
    return new Request(INTERNAL, {
      ...state,
      headers: headerList(state.headers).slice(),
      content: cloneContent(this),
      follows: this,
    });
  }

  static {
    isRequest = (value): value is Request => isObject(value) && #state in value;
    stateOf = (request) => request.#state;
    abortRequest = (request, reason) => {
      request.#aborted ??= { reason };
      if (request.#signal) signals().abortSignal(request.#signal, reason);
    };
    followedSignal = (request) => {
      const { follows } = request.#state;
      return follows === "host" ? request.#ownSignal() : isRequest(follows) ? followedSignal(follows) : follows;
    };
  }
}

/** Makes the request of a call to fetch, whose URL may hold credentials. */
export function outgoingRequest(input: unknown, init: RequestInit | undefined): Request {
  return new Request(
    INTERNAL,
    toState(input, init, (url) => url),
  );
}

let incomingOptions = DEFAULT_OPTIONS;

/** As in Workers: a fetch that passes an incoming request on returns a redirect, and does not follow it. */
export function leaveRedirectsToClients(): void {
  incomingOptions = { ...DEFAULT_OPTIONS, redirect: "manual" };
}

/** Makes the request that a handler gets, and leaves all parsing until it is needed. */
export function incomingRequest(
  method: string,
  url: string,
  headerBlock: string,
  body: Uint8Array | ByteSource | null,
): Request {
  return new Request(INTERNAL, {
    method,
    url,
    urlParsed: false,
    headers: headerBlock,
    content: body,
    options: incomingOptions,
    follows: "host",
  });
}

export { abortRequest, followedSignal, isRequest };
defineInterface(Request, "Request", ["method", "url", "headers", "redirect", "bodyUsed"]);
