// util.MIMEType and util.MIMEParams.
import { isToken } from "../web/headers";
import { parseMediaType, serializeMediaType } from "../web/mime";
import { coded } from "./errors";

const invalid = (part: string, text: string): Error =>
  coded("ERR_INVALID_MIME_SYNTAX", `The MIME syntax for a ${part} in "${text}" is invalid`, TypeError);

function token(part: string, text: unknown): string {
  if (!isToken(String(text))) throw invalid(part, String(text));
  return String(text).toLowerCase();
}

export class MIMEParams extends Map<string, string> {
  override get(name: string): string {
    return super.get(name) ?? (null as never);
  }

  override set(name: string, value: string): this {
    if (/[^\t\x20-\x7e\x80-\xff]/.test(value)) throw invalid("parameter value", value);
    return super.set(token("parameter name", name), String(value));
  }

  override toString(): string {
    return serializeMediaType({ essence: "", parameters: this }).slice(1);
  }

  toJSON(): string {
    return this.toString();
  }
}

export class MIMEType {
  readonly params: MIMEParams;
  #type: string;
  #subtype: string;

  constructor(text: unknown) {
    const parsed = parseMediaType(String(text));
    if (!parsed) throw invalid("type", String(text));
    [this.#type, this.#subtype] = parsed.essence.split("/");
    this.params = new MIMEParams(parsed.parameters);
  }

  get type(): string {
    return this.#type;
  }

  set type(text: unknown) {
    this.#type = token("type", text);
  }

  get subtype(): string {
    return this.#subtype;
  }

  set subtype(text: unknown) {
    this.#subtype = token("subtype", text);
  }

  get essence(): string {
    return `${this.#type}/${this.#subtype}`;
  }

  toString(): string {
    return serializeMediaType({ essence: this.essence, parameters: this.params });
  }

  toJSON(): string {
    return this.toString();
  }
}
