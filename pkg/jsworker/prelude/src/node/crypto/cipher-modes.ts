// What a cipher does with its data, piece by piece.
import { op } from "../../core/ops";
import { concatBytes } from "../../web/webidl";
import { coded } from "../errors";

type Bytes = Uint8Array;

const BLOCK = 16;
const NOTHING = new Uint8Array();

const cryptBlocks = op<(encrypt: boolean, key: Bytes, iv: Bytes, data: Bytes) => Bytes>("cipher.blocks");
const cryptStream = op<(mode: string, key: Bytes, iv: Bytes, offset: number, data: Bytes) => Bytes>("cipher.stream");
const tagOf = op<(mode: string, key: Bytes, iv: Bytes, additional: Bytes, plain: Bytes) => Bytes>("cipher.tag");
const equal = op<(a: Bytes, b: Bytes) => boolean>("hash.equal");

export interface Setup {
  mode: string;
  encrypt: boolean;
  key: Bytes;
  iv: Bytes;
}

/** CBC, or with an empty iv ECB. */
export class BlockMode {
  padded = true;
  readonly #setup: Setup;
  #iv: Bytes;
  #held: Bytes = NOTHING;

  constructor(setup: Setup) {
    this.#setup = setup;
    this.#iv = setup.iv;
  }

  update(data: Bytes): Bytes {
    const all = concatBytes([this.#held, data]);
    // The last block may be the padding.
    const mayBeLast = this.padded && !this.#setup.encrypt && all.length > 0;
    const whole = all.length - (all.length % BLOCK || (mayBeLast ? BLOCK : 0));
    this.#held = all.slice(whole);
    return this.#crypt(all.subarray(0, whole));
  }

  final(): Bytes {
    const held = this.#held;
    if (this.padded && this.#setup.encrypt) {
      const last = new Uint8Array(BLOCK).fill(BLOCK - held.length);
      last.set(held);
      return this.#crypt(last);
    }
    if (held.length % BLOCK !== 0 || (this.padded && held.length === 0)) {
      throw coded("ERR_OSSL_WRONG_FINAL_BLOCK_LENGTH", "wrong final block length");
    }
    const last = this.#crypt(held);
    if (!this.padded) return last;
    const padding = last[BLOCK - 1];
    const wrong = last.reduce((bits, byte, at) => bits | (Number(at >= BLOCK - padding) * (byte ^ padding)), 0);
    if (wrong !== 0 || padding < 1 || padding > BLOCK) throw coded("ERR_OSSL_BAD_DECRYPT", "bad decrypt");
    return last.slice(0, BLOCK - padding);
  }

  #crypt(blocks: Bytes): Bytes {
    if (blocks.length === 0) return new Uint8Array();
    const { encrypt, key } = this.#setup;
    const out = cryptBlocks(encrypt, key, this.#iv, blocks);
    if (this.#iv.length > 0) this.#iv = (encrypt ? out : blocks).slice(-BLOCK);
    return out;
  }
}

/** CTR. */
export class StreamMode {
  protected offset = 0;

  constructor(protected readonly setup: Setup) {}

  update(data: Bytes): Bytes {
    const { mode, key, iv } = this.setup;
    const out = cryptStream(mode, key, iv, this.offset, data);
    this.offset += data.length;
    return out;
  }

  final(): Bytes {
    return new Uint8Array();
  }
}

/** GCM and ChaCha20-Poly1305. The tag is worked out at the end, so the plaintext is kept until then. */
export class AuthenticatedMode extends StreamMode {
  /** The tag that was made, or the one to expect. */
  tag: Bytes | undefined;
  readonly #additional: Bytes[] = [];
  readonly #plain: Bytes[] = [];

  constructor(
    setup: Setup,
    readonly tagLength: number,
  ) {
    super(setup);
  }

  /** Returns false if it is too late for that. */
  addData(data: Bytes): boolean {
    if (this.offset === 0) this.#additional.push(new Uint8Array(data));
    return this.offset === 0;
  }

  override update(data: Bytes): Bytes {
    const out = super.update(data);
    this.#plain.push(new Uint8Array(this.setup.encrypt ? data : out));
    return out;
  }

  override final(): Bytes {
    const { mode, encrypt, key, iv } = this.setup;
    const whole = tagOf(mode, key, iv, concatBytes(this.#additional), concatBytes(this.#plain.splice(0)));
    const tag = whole.slice(0, this.tagLength);
    if (encrypt) this.tag = tag;
    else if (!this.tag || !equal(tag, this.tag)) throw new Error("Unsupported state or unable to authenticate data");
    return super.final();
  }
}
