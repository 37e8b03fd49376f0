// `S`, which builds plain JSON descriptors, and the check of an input against one.

export interface Schema {
  type: string;
  valueType?: string;
  fields?: Record<string, Schema>;
  element?: Schema;
  inner?: Schema;
  value?: unknown;
}

const MAX_PROBLEMS = 20;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const DATE = /^(\d{4})-(\d\d)-(\d\d)$/;
const TIME = /^T([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)?$/i;

type Rule = readonly [expected: string, accepts: (value: unknown) => boolean];

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isDate(value: unknown): boolean {
  const [year, month, day] = (typeof value === "string" && DATE.exec(value)?.slice(1).map(Number)) || [0, 0, 0];
  const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  return day >= 1 && day <= [0, 31, leap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
}

const natural: Rule = ["an integer of 0 or more", (value) => Number.isSafeInteger(value) && (value as number) >= 0];
const decimal: Rule = [
  "a number, or a string that holds one",
  (value) => Number.isFinite(value) || (typeof value === "string" && DECIMAL.test(value)),
];

const rules = new Map<string, Rule>(
  Object.entries({
    text: ["a string", (value) => typeof value === "string"],
    integer: ["an integer", Number.isSafeInteger],
    nat: natural,
    conceptRef: natural,
    individualRef: natural,
    decimal,
    real: decimal,
    date: ["a date as YYYY-MM-DD", isDate],
    dateTime: [
      "a date and time such as 2030-01-31T09:30:00Z",
      (value) => typeof value === "string" && isDate(value.slice(0, 10)) && TIME.test(value.slice(10)),
    ],
    boolean: ["true or false", (value) => typeof value === "boolean"],
    iri: ["a string that is not empty", (value) => typeof value === "string" && value !== ""],
    currency: [
      "a three-letter currency code such as EUR",
      (value) => typeof value === "string" && /^[A-Z]{3}$/.test(value),
    ],
  } satisfies Record<string, Rule>),
);

const moneyFields = { amount: { type: "decimal" }, currency: { type: "currency" } };

function scalar(type: string): () => Schema {
  return () => ({ type, valueType: type[0].toUpperCase() + type.slice(1) });
}

function checked(schema: unknown, where: string): Schema {
  if (isRecord(schema) && typeof schema.type === "string") return schema as unknown as Schema;
  throw new TypeError(`${where} must be a schema, such as S.text()`);
}

export const S = {
  text: scalar("text"),
  integer: scalar("integer"),
  int: scalar("integer"),
  nat: scalar("nat"),
  conceptRef: scalar("conceptRef"),
  individualRef: scalar("individualRef"),
  decimal: scalar("decimal"),
  real: scalar("real"),
  money: scalar("money"),
  date: scalar("date"),
  dateTime: scalar("dateTime"),
  boolean: scalar("boolean"),
  iri: scalar("iri"),
  object(fields: Record<string, unknown> = {}): Schema {
    const entries = Object.entries(fields).map(([key, field]) => [
      key,
      checked(field, `field ${JSON.stringify(key)} of S.object`),
    ]);
    return { type: "object", fields: Object.fromEntries(entries) as Schema["fields"] };
  },
  list: (element: unknown): Schema => ({ type: "list", element: checked(element, "the argument of S.list") }),
  set: (element: unknown): Schema => ({ type: "set", element: checked(element, "the argument of S.set") }),
  optional: (inner: unknown): Schema => ({ type: "optional", inner: checked(inner, "the argument of S.optional") }),
  default: (inner: unknown, value: unknown): Schema => ({
    type: "default",
    inner: checked(inner, "the first argument of S.default"),
    value,
  }),
};

function member(path: string, key: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(key) ? `${path}.${key}` : `${path}[${JSON.stringify(key)}]`;
}

class Validation {
  readonly problems: string[] = [];

  /** Returns the value with its defaults. */
  check(given: unknown, value: unknown, path: string): unknown {
    const schema = checked(given, `the schema of ${path}`);
    switch (schema.type) {
      case "optional":
        return value === undefined || value === null ? undefined : this.check(schema.inner, value, path);
      case "default":
        return this.check(schema.inner, value ?? schema.value, path);
      case "object":
        return this.#object(schema.fields ?? {}, value, path);
      case "money":
        return this.#object(moneyFields, value, path);
      case "list":
      case "set":
        return this.#list(schema, value, path);
    }
    const rule = rules.get(schema.type);
    if (!rule) {
      throw new TypeError(`the schema of ${path} has the unknown type ${JSON.stringify(schema.type)}; build it with S`);
    }
    return rule[1](value) ? value : this.#refuse(path, rule[0], value);
  }

  #refuse(path: string, expected: string, value: unknown): undefined {
    const shown = JSON.stringify(value) ?? "";
    const got = shown.length > 60 ? `${shown.slice(0, 60)}…` : shown;
    this.problems.push(
      value === undefined ? `${path} is required, and must be ${expected}` : `${path} must be ${expected}, not ${got}`,
    );
    return undefined;
  }

  #object(fields: Record<string, Schema>, value: unknown, path: string): unknown {
    if (!isRecord(value)) return this.#refuse(path, "an object", value);
    const names = Object.keys(fields);
    const entries = names.map((key) => [
      key,
      this.check(fields[key], Object.hasOwn(value, key) ? value[key] : undefined, member(path, key)),
    ]);
    for (const key of Object.keys(value)) {
      if (Object.hasOwn(fields, key)) continue;
      this.problems.push(`${member(path, key)} is not in the schema, which has ${names.join(", ") || "no fields"}`);
    }
    return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
  }

  #list({ type, element }: Schema, value: unknown, path: string): unknown {
    if (!Array.isArray(value)) return this.#refuse(path, "an array", value);
    const seen = new Map<string, number>();
    return value.map((given, index) => {
      const item = this.check(element, given, `${path}[${index}]`);
      if (type === "set" && item !== undefined) {
        const key = JSON.stringify(item); // fields are in the schema's order by now
        if (seen.has(key)) this.problems.push(`${path}[${index}] repeats ${path}[${seen.get(key)}], and a set cannot`);
        else seen.set(key, index);
      }
      return item;
    });
  }
}

/** Returns the input with its defaults, or throws an error that names each field at fault. */
export function validate(schema: unknown, input: unknown): unknown {
  const validation = new Validation();
  const noneGiven = input === undefined && checked(schema, "the workflow's schema").type === "object";
  const value = validation.check(schema, noneGiven ? {} : input, "input");
  const { problems } = validation;
  if (problems.length === 0) return value;
  const more = problems.length > MAX_PROBLEMS ? [`and ${problems.length - MAX_PROBLEMS} more`] : [];
  throw new Error(`invalid input: ${[...problems.slice(0, MAX_PROBLEMS), ...more].join("; ")}`);
}
