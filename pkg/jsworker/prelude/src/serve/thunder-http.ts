// The module thunder:http: builders of responses.
import type { Headers } from "../web/headers";
import { isResponse, Response } from "../web/response";
import { addHeaders, BINARY, fromValue, headersOf, JSON_TYPE, TEXT } from "./values";

export const HTTP = {
  Continue: 100,
  SwitchingProtocols: 101,
  Processing: 102,
  EarlyHints: 103,
  Ok: 200,
  Created: 201,
  Accepted: 202,
  NonAuthoritativeInformation: 203,
  NoContent: 204,
  ResetContent: 205,
  PartialContent: 206,
  MultiStatus: 207,
  AlreadyReported: 208,
  IMUsed: 226,
  MultipleChoices: 300,
  MovedPermanently: 301,
  Found: 302,
  SeeOther: 303,
  NotModified: 304,
  UseProxy: 305,
  TemporaryRedirect: 307,
  PermanentRedirect: 308,
  BadRequest: 400,
  Unauthorized: 401,
  PaymentRequired: 402,
  Forbidden: 403,
  NotFound: 404,
  MethodNotAllowed: 405,
  NotAcceptable: 406,
  ProxyAuthenticationRequired: 407,
  RequestTimeout: 408,
  Conflict: 409,
  Gone: 410,
  LengthRequired: 411,
  PreconditionFailed: 412,
  PayloadTooLarge: 413,
  URITooLong: 414,
  UnsupportedMediaType: 415,
  RangeNotSatisfiable: 416,
  ExpectationFailed: 417,
  ImATeapot: 418,
  MisdirectedRequest: 421,
  UnprocessableEntity: 422,
  Locked: 423,
  FailedDependency: 424,
  TooEarly: 425,
  UpgradeRequired: 426,
  PreconditionRequired: 428,
  TooManyRequests: 429,
  RequestHeaderFieldsTooLarge: 431,
  UnavailableForLegalReasons: 451,
  InternalServerError: 500,
  NotImplemented: 501,
  BadGateway: 502,
  ServiceUnavailable: 503,
  GatewayTimeout: 504,
  HTTPVersionNotSupported: 505,
  VariantAlsoNegotiates: 506,
  InsufficientStorage: 507,
  LoopDetected: 508,
  NotExtended: 510,
  NetworkAuthenticationRequired: 511,
};

const BODILESS = [HTTP.NoContent, HTTP.ResetContent, HTTP.NotModified];

class Builder {
  readonly headers: Headers;
  statusCode: number;

  constructor(
    readonly body: unknown,
    type?: string,
    status = HTTP.Ok,
  ) {
    this.headers = headersOf(undefined, type);
    this.statusCode = status;
  }

  status(status: number): this {
    this.statusCode = status;
    return this;
  }

  header(name: string, value: string): this {
    this.headers.set(name, value);
    return this;
  }

  appendHeader(name: string, value: string): this {
    this.headers.append(name, value);
    return this;
  }

  withHeaders(headers: unknown): this {
    addHeaders(this.headers, headers);
    return this;
  }

  cookie(name: string, value: string, attributes = "Path=/; HttpOnly"): this {
    if (/[;=]/.test(name) || /;/.test(value)) {
      throw new TypeError(`The cookie ${JSON.stringify(name)} holds a separator; encode it first`);
    }
    return this.appendHeader("set-cookie", `${name}=${value}${attributes && "; "}${attributes}`);
  }

  toResponse(): Response {
    return new Response(BODILESS.includes(this.statusCode) ? null : this.body, {
      status: this.statusCode,
      headers: this.headers,
    });
  }
}

class FileBuilder extends Builder {
  filename(name: string | undefined, disposition = "attachment"): this {
    if (!name) return this.header("content-disposition", disposition);
    const plain = name.replace(/[^ -~]|["\\]/g, "_");
    const encoded = encodeURIComponent(name).replace(
      /['()*]/g,
      (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
    );
    return this.header(
      "content-disposition",
      `${disposition}; filename="${plain}"${plain === name ? "" : `; filename*=UTF-8''${encoded}`}`,
    );
  }

  attachment(name?: string): this {
    return this.filename(name);
  }

  inline(name?: string): this {
    return this.filename(name, "inline");
  }
}

class StreamBuilder extends Builder {
  sse(): this {
    return this.header("content-type", "text/event-stream; charset=utf-8").header("cache-control", "no-cache");
  }

  ndjson(): this {
    return this.header("content-type", "application/x-ndjson; charset=utf-8");
  }
}

for (const { prototype } of [Builder, FileBuilder, StreamBuilder]) Object.freeze(prototype);

export const JSONResponse = (data: unknown): Builder =>
  new Builder(data === null ? null : JSON.stringify(data), JSON_TYPE);
export const TextResponse = (text: string): Builder => new Builder(text, TEXT);
export const HTMLResponse = (html: string): Builder => new Builder(html, "text/html; charset=utf-8");
export const BinaryResponse = (bytes: unknown): Builder => new Builder(bytes, BINARY);
export const BlobResponse = (blob: { type: string }): FileBuilder => new FileBuilder(blob, blob.type);
export const FileResponse = (content: unknown): FileBuilder => new FileBuilder(content, BINARY);
export const StreamResponse = (stream: unknown): StreamBuilder => new StreamBuilder(stream);
export const RedirectResponse = (location: string): Builder =>
  new Builder(null, undefined, HTTP.Found).header("location", location);
export const EmptyResponse = (): Builder => new Builder(null, undefined, HTTP.NoContent);
export const ErrorResponse = (error: string, details?: unknown): Builder =>
  JSONResponse({ error, details }).status(HTTP.InternalServerError);

/** Makes a Response of any value that a handler may return. */
export function fromGenericResponse(value: unknown, init?: { status?: number; headers?: unknown }): unknown {
  if (value instanceof Builder) return value.toResponse();
  return isResponse(value) ? value : fromValue(value, init);
}

export { fromGenericResponse as AutoResponse, fromGenericResponse as GenericResponse };
