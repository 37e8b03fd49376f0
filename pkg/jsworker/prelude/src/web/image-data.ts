import { DOMException } from "./dom-exception";
import { defineInterface, requireArguments, toDictionary, toEnum, toUnsigned } from "./webidl";

const BYTES_PER_PIXEL = 4;

function toSide(value: unknown, what: string): number {
  const side = toUnsigned(value, 2 ** 32 - 1, what);
  if (side === 0) throw new DOMException(`${what} cannot be 0`, "IndexSizeError");
  return side;
}

export class ImageData {
  readonly #data: Uint8ClampedArray;
  readonly #width: number;
  readonly #height: number;
  readonly #colorSpace: string;

  /** Takes (width, height, settings) or (data, width, height, settings). */
  constructor(...args: unknown[]) {
    requireArguments(args.length, 2, "ImageData");
    const data = args[0] instanceof Uint8ClampedArray ? (args.shift() as Uint8ClampedArray) : undefined;
    const [width, height, settings] = args;
    if (data && (data.length === 0 || data.length % BYTES_PER_PIXEL !== 0)) {
      throw new DOMException("The data is not a whole number of pixels", "InvalidStateError");
    }
    this.#width = toSide(width, "The width");
    this.#height =
      data && height === undefined
        ? Math.ceil(data.length / BYTES_PER_PIXEL / this.#width)
        : toSide(height, "The height");
    const size = this.#width * this.#height * BYTES_PER_PIXEL;
    if (data && data.length !== size) {
      throw new DOMException("The data's length does not fit the width and the height", "IndexSizeError");
    }
    const { colorSpace = "srgb" } = toDictionary(settings as { colorSpace?: unknown }, "The settings of ImageData");
    this.#colorSpace = toEnum(colorSpace, ["srgb", "display-p3"], "colorSpace");
    this.#data = data ?? new Uint8ClampedArray(size);
  }

  get data(): Uint8ClampedArray {
    return this.#data;
  }

  get width(): number {
    return this.#width;
  }

  get height(): number {
    return this.#height;
  }

  get colorSpace(): string {
    return this.#colorSpace;
  }
}

defineInterface(ImageData, "ImageData", ["width", "height", "colorSpace"]);
