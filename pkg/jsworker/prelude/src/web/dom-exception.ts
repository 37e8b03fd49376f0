import { defineConstants, defineInterface, isObject, toDictionary, toDouble } from "./webidl";

// In the order of their legacy codes, from 1.
const LEGACY = [
  ["INDEX_SIZE_ERR", "IndexSizeError"],
  ["DOMSTRING_SIZE_ERR"],
  ["HIERARCHY_REQUEST_ERR", "HierarchyRequestError"],
  ["WRONG_DOCUMENT_ERR", "WrongDocumentError"],
  ["INVALID_CHARACTER_ERR", "InvalidCharacterError"],
  ["NO_DATA_ALLOWED_ERR"],
  ["NO_MODIFICATION_ALLOWED_ERR", "NoModificationAllowedError"],
  ["NOT_FOUND_ERR", "NotFoundError"],
  ["NOT_SUPPORTED_ERR", "NotSupportedError"],
  ["INUSE_ATTRIBUTE_ERR", "InUseAttributeError"],
  ["INVALID_STATE_ERR", "InvalidStateError"],
  ["SYNTAX_ERR", "SyntaxError"],
  ["INVALID_MODIFICATION_ERR", "InvalidModificationError"],
  ["NAMESPACE_ERR", "NamespaceError"],
  ["INVALID_ACCESS_ERR", "InvalidAccessError"],
  ["VALIDATION_ERR"],
  ["TYPE_MISMATCH_ERR", "TypeMismatchError"],
  ["SECURITY_ERR", "SecurityError"],
  ["NETWORK_ERR", "NetworkError"],
  ["ABORT_ERR", "AbortError"],
  ["URL_MISMATCH_ERR", "URLMismatchError"],
  ["QUOTA_EXCEEDED_ERR", "QuotaExceededError"],
  ["TIMEOUT_ERR", "TimeoutError"],
  ["INVALID_NODE_TYPE_ERR", "InvalidNodeTypeError"],
  ["DATA_CLONE_ERR", "DataCloneError"],
];

const { captureStackTrace } = Error as unknown as { captureStackTrace(target: object, above: unknown): void };

const identities = new WeakMap<object, { name: string; message: string }>();

function identityOf(exception: object): { name: string; message: string } {
  const identity = identities.get(exception);
  if (!identity) throw new TypeError("Illegal invocation");
  return identity;
}

// Each is a real Error, though the class itself does not inherit from that.
export class DOMException implements Error {
  declare stack?: string;

  constructor(message: unknown = "", options: unknown = "Error") {
    const exception = Reflect.construct(Error, [], new.target) as DOMException;
    identities.set(exception, {
      message: `${message}`,
      name: `${isObject(options) ? ((options as { name?: unknown }).name ?? "Error") : options}`,
    });
    if (isObject(options) && "cause" in options) {
      Object.defineProperty(exception, "cause", { value: options.cause, writable: true, configurable: true });
    }
    captureStackTrace(exception, new.target);
    return exception;
  }

  get name(): string {
    return identityOf(this).name;
  }

  get message(): string {
    return identityOf(this).message;
  }

  get code(): number {
    const { name } = identityOf(this);
    return LEGACY.findIndex(([, each]) => each === name) + 1;
  }
}

function toAmount(value: unknown, what: string): number | null {
  return value === undefined ? null : toDouble(value, what);
}

export class QuotaExceededError extends DOMException {
  readonly #quota: number | null;
  readonly #requested: number | null;

  constructor(message: unknown = "", options: { quota?: unknown; requested?: unknown } | undefined = undefined) {
    super(message, "QuotaExceededError");
    const given = toDictionary(options, "The options of a QuotaExceededError");
    const quota = toAmount(given.quota, "quota");
    const requested = toAmount(given.requested, "requested");
    if ((quota ?? 0) < 0 || (requested ?? 0) < 0) throw new RangeError("quota and requested cannot be negative");
    if (quota !== null && requested !== null && requested < quota) {
      throw new RangeError("requested cannot be less than quota");
    }
    this.#quota = quota;
    this.#requested = requested;
  }

  get quota(): number | null {
    return this.#quota;
  }

  get requested(): number | null {
    return this.#requested;
  }
}

Object.setPrototypeOf(DOMException.prototype, Error.prototype);
defineInterface(DOMException, "DOMException");
defineInterface(QuotaExceededError, "QuotaExceededError");
defineConstants(DOMException, Object.fromEntries(LEGACY.map(([constant], index) => [constant, index + 1])));
