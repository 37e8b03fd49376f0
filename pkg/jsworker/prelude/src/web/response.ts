import { Body, cloneContent, defaultContentType, extractContent, takePayload } from "./body";
import type { Content, Payload } from "./payload";
import { type Headers, toHeaderList, wrapHeaders } from "./headers";
import type { PairList } from "./pairs";
import { requireUrl } from "./url";
import { defineInterface, INTERNAL, isObject, requireArguments, toDictionary } from "./webidl";

export type ResponseInit = Partial<Record<"status" | "statusText" | "headers" | "webSocket", unknown>>;

/** Where a response came from, if not from its constructor. Its headers are then immutable. */
interface Provenance {
  type: string;
  url: string;
  redirected: boolean;
}

export interface ResponseState {
  status: number;
  statusText: string;
  headers: PairList;
  content: Content;
  provenance: Provenance | undefined;
  /** With status 101, the client's end of a WebSocketPair. */
  webSocket?: object;
}

export function isNullBodyStatus(status: number): boolean {
  return status === 101 || status === 103 || status === 204 || status === 205 || status === 304;
}

export function isRedirectStatus(status: number): boolean {
  return status === 301 || status === 302 || status === 303 || status === 307 || status === 308;
}

function toState(init: ResponseInit | undefined, withBody: boolean): ResponseState {
  const state: ResponseState = { status: 200, statusText: "", headers: [], content: null, provenance: undefined };
  if (init === undefined) return state;
  const { headers, status, statusText } = toDictionary(init, "The init of a response");
  if (headers !== undefined) state.headers = toHeaderList(headers);
  if (status !== undefined) state.status = +(status as number) & 0xffff;
  const webSocket = state.status === 101 ? init.webSocket : undefined;
  if (isObject(webSocket)) {
    state.webSocket = webSocket;
  } else if (state.status < 200 || state.status > 599) {
    throw new RangeError(`The status of a response must be from 200 to 599, not ${status}`);
  }
  if (statusText !== undefined) {
    state.statusText = `${statusText}`;
    if (/[^\t -~\x80-\xff]/.test(state.statusText)) {
      throw new TypeError(`${JSON.stringify(state.statusText)} is not a valid statusText`);
    }
  }
  if (withBody && isNullBodyStatus(state.status)) {
    throw new TypeError(`A response with status ${state.status} cannot have a body`);
  }
  return state;
}

function construct(body: unknown, init: ResponseInit | undefined): ResponseState {
  const state = toState(init, body !== null);
  if (body !== null) state.content = extractContent(body, state.headers);
  return state;
}

let isResponse: (value: unknown) => value is Response;
let stateOf: (response: Response) => ResponseState;

export class Response extends Body {
  readonly #state: ResponseState;
  #headers: Headers | undefined;

  constructor(body: unknown = null, init: ResponseInit | undefined = undefined) {
    const state = body === INTERNAL ? (init as ResponseState) : construct(body, init);
    super(state.content);
    state.content = null;
    this.#state = state;
  }

  static error(): Response {
    return makeResponse({
      status: 0,
      statusText: "",
      headers: [],
      content: null,
      provenance: { type: "error", url: "", redirected: false },
    });
  }

  static json(data: unknown, init: ResponseInit | undefined = undefined): Response {
    requireArguments(arguments.length, 1, "Response.json");
    const text = JSON.stringify(data) as string | undefined;
    if (text === undefined) throw new TypeError("The value given to Response.json cannot be written as JSON");
    const state = toState(init, true);
    state.content = text;
    defaultContentType(state.headers, "application/json");
    return makeResponse(state);
  }

  static redirect(url: unknown, status: unknown = 302): Response {
    requireArguments(arguments.length, 1, "Response.redirect");
    const headers = ["location", requireUrl(`${url}`)];
    const code = +(status as number) & 0xffff;
    if (!isRedirectStatus(code)) {
      throw new RangeError(`The status of a redirect must be 301, 302, 303, 307 or 308, not ${status}`);
    }
    return makeResponse({
      status: code,
      statusText: "",
      headers,
      content: null,
      provenance: { type: "default", url: "", redirected: false },
    });
  }

  get type(): string {
    return this.#state.provenance?.type ?? "default";
  }

  get url(): string {
    return this.#state.provenance?.url ?? "";
  }

  get redirected(): boolean {
    return this.#state.provenance?.redirected ?? false;
  }

  get status(): number {
    return this.#state.status;
  }

  get ok(): boolean {
    return this.#state.status >= 200 && this.#state.status <= 299;
  }

  get statusText(): string {
    return this.#state.statusText;
  }

  get headers(): Headers {
    return (this.#headers ??= wrapHeaders(this.#state.headers, this.#state.provenance !== undefined));
  }

  get webSocket(): object | null {
    return this.#state.webSocket ?? null;
  }

  clone(): Response {
    return makeResponse({ ...this.#state, headers: this.#state.headers.slice(), content: cloneContent(this) });
  }

  static {
    isResponse = (value): value is Response => isObject(value) && #state in value;
    stateOf = (response) => response.#state;
  }
}

/** Makes a response of parts that need no checking. */
export function makeResponse(state: ResponseState): Response {
  return new Response(INTERNAL, state);
}

export interface TakenResponse {
  status: number;
  statusText: string;
  /** Still the response's own: do not change it. Each Set-Cookie is a pair of its own. */
  headers: PairList;
  body: Payload;
}

/** Takes a response apart for sending, which leaves its body used. */
export function takeResponse(response: Response): TakenResponse {
  const { status, statusText, headers } = stateOf(response);
  return { status, statusText, headers, body: takePayload(response) };
}

export { isResponse };
defineInterface(Response, "Response", ["status", "statusText", "ok", "url", "redirected", "headers", "bodyUsed"]);
