import { encodeUtf8, TextDecoder, type TextDecoderOptions } from "./encoding";
import { type ReadableStream, TransformStream, type WritableStream } from "./streams";
import { type Bytes, defineInterface, viewBytes } from "./webidl";

export class TextEncoderStream {
  readonly #stream: TransformStream<unknown, Bytes>;

  constructor() {
    let leadSurrogate = "";
    this.#stream = new TransformStream({
      transform(chunk, controller) {
        const text = `${leadSurrogate}${chunk}`;
        leadSurrogate = (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800 ? text.slice(-1) : "";
        if (text.length > leadSurrogate.length) {
          controller.enqueue(encodeUtf8(leadSurrogate ? text.slice(0, -1) : text));
        }
      },
      flush(controller) {
        if (leadSurrogate) controller.enqueue(encodeUtf8(leadSurrogate));
      },
    });
  }

  get encoding(): string {
    return "utf-8";
  }

  get readable(): ReadableStream<Bytes> {
    return this.#stream.readable;
  }

  get writable(): WritableStream<unknown> {
    return this.#stream.writable;
  }
}

export class TextDecoderStream {
  readonly #decoder: TextDecoder;
  readonly #stream: TransformStream<unknown, string>;

  constructor(label: unknown = "utf-8", options?: Partial<TextDecoderOptions>) {
    const decoder = (this.#decoder = new TextDecoder(label, options));
    this.#stream = new TransformStream({
      transform(chunk, controller) {
        const text = decoder.decode(viewBytes(chunk, "A chunk for TextDecoderStream"), { stream: true });
        if (text) controller.enqueue(text);
      },
      flush(controller) {
        const text = decoder.decode();
        if (text) controller.enqueue(text);
      },
    });
  }

  get encoding(): string {
    return this.#decoder.encoding;
  }

  get fatal(): boolean {
    return this.#decoder.fatal;
  }

  get ignoreBOM(): boolean {
    return this.#decoder.ignoreBOM;
  }

  get readable(): ReadableStream<string> {
    return this.#stream.readable;
  }

  get writable(): WritableStream<unknown> {
    return this.#stream.writable;
  }
}

defineInterface(TextEncoderStream, "TextEncoderStream", ["encoding", "readable", "writable"]);
defineInterface(TextDecoderStream, "TextDecoderStream", ["encoding", "fatal", "ignoreBOM", "readable", "writable"]);
