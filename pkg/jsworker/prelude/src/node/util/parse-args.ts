// util.parseArgs.
import { checkArray, checkBoolean, checkObject, checkString, coded, invalidType, invalidValue } from "../errors";
import { process } from "../process";

interface Option {
  type: "string" | "boolean";
  short?: string;
  multiple?: boolean;
  default?: unknown;
}

interface OptionToken {
  kind: "option";
  name: string;
  rawName: string;
  index: number;
  value: string | undefined;
  inlineValue: boolean | undefined;
}

type Token =
  OptionToken | { kind: "positional"; index: number; value: string } | { kind: "option-terminator"; index: number };
type Options = Map<string, Option>;

const refusal = (code: string, message: string): Error => coded(`ERR_PARSE_ARGS_${code}`, message, TypeError);
const own = <T extends object>(object: T): T => Object.assign(Object.create(null) as object, object);

function toOption(name: string, given: unknown): Option {
  const option = own(checkObject<Option>(given, `options.${name}`));
  const { type, short, multiple, default: fallback } = option;
  if (type !== "string" && type !== "boolean") throw invalidType(`options.${name}.type`, "('string|boolean')", type);
  if ("short" in option && checkString(short, `options.${name}.short`).length !== 1) {
    throw invalidValue(`options.${name}.short`, "must be a single character", short);
  }
  if ("multiple" in option) checkBoolean(multiple, `options.${name}.multiple`);
  if (fallback === undefined) return option;
  const check = type === "string" ? checkString : checkBoolean;
  if (!multiple) check(fallback, `options.${name}.default`);
  else checkArray(fallback, `options.${name}.default`).forEach((one, i) => check(one, `options.${name}.default[${i}]`));
  return option;
}

/** The options in one argument: `--name`, `--name=value`, `-n`, `-abc` or `-nvalue`. */
function optionsIn(arg: string, index: number, options: Options): OptionToken[] {
  const token = (name: string, rawName: string, value?: string): OptionToken => ({
    kind: "option",
    name,
    rawName,
    index,
    value,
    inlineValue: value === undefined ? undefined : true,
  });
  if (arg.startsWith("--")) {
    const equals = arg.includes("=", 3) ? arg.indexOf("=") : -1;
    return [
      equals < 0 ? token(arg.slice(2), arg) : token(arg.slice(2, equals), arg.slice(0, equals), arg.slice(equals + 1)),
    ];
  }
  const tokens: OptionToken[] = [];
  for (let at = 1; at < arg.length; at++) {
    const name = [...options].find(([, option]) => option.short === arg[at])?.[0] ?? arg[at];
    const takesRest = options.get(name)?.type === "string" && at + 1 < arg.length;
    tokens.push(token(name, `-${arg[at]}`, takesRest ? arg.slice(at + 1) : undefined));
    if (takesRest) break;
  }
  return tokens;
}

function tokenize(args: string[], options: Options): Token[] {
  const tokens: Token[] = [];
  let terminated = false;
  for (let index = 0; index < args.length; index++) {
    const value = args[index];
    if (terminated || value.length < 2 || !value.startsWith("-")) {
      tokens.push({ kind: "positional", index, value });
    } else if (value === "--") {
      tokens.push({ kind: "option-terminator", index });
      terminated = true;
    } else {
      const found = optionsIn(value, index, options);
      const last = found[found.length - 1];
      const takesNext =
        options.get(last.name)?.type === "string" && last.value === undefined && index + 1 < args.length;
      if (takesNext) Object.assign(last, { value: args[++index], inlineValue: false });
      tokens.push(...found);
    }
  }
  return tokens;
}

function checkUsage(
  { name, rawName, value, inlineValue }: OptionToken,
  option: Option | undefined,
  hint: boolean,
): void {
  if (!option) {
    const advice =
      ". To specify a positional argument starting with a '-', place it at the end of the command after '--', " +
      `as in '-- ${JSON.stringify(rawName)}`;
    throw refusal("UNKNOWN_OPTION", `Unknown option '${rawName}'${hint ? advice : ""}`);
  }
  const names = `${option.short ? `-${option.short}, ` : ""}--${name}`;
  if (option.type === "string" && typeof value !== "string") {
    throw refusal("INVALID_OPTION_VALUE", `Option '${names} <value>' argument missing`);
  }
  if (option.type === "boolean" && value !== undefined) {
    throw refusal("INVALID_OPTION_VALUE", `Option '${names}' does not take an argument`);
  }
  if (inlineValue || !/^-./s.test(value ?? "")) return;
  const example = rawName.startsWith("--") ? `'${rawName}=-XYZ'` : `'--${name}=-XYZ' or '${rawName}-XYZ'`;
  throw refusal(
    "INVALID_OPTION_VALUE",
    `Option '${rawName}' argument is ambiguous.\nDid you forget to specify the option argument for '${rawName}'?\n` +
      `To specify an option argument starting with a dash use ${example}.`,
  );
}

export function parseArgs(given: object = {}): object {
  const config = own(given) as Record<string, unknown>;
  const args = checkArray(config.args ?? process.argv.slice(2), "args") as string[];
  const strict = checkBoolean(config.strict ?? true, "strict");
  const allowPositionals = checkBoolean(config.allowPositionals ?? !strict, "allowPositionals");
  const wantsTokens = checkBoolean(config.tokens ?? false, "tokens");
  const allowNegative = checkBoolean(config.allowNegative ?? false, "allowNegative");
  const described = Object.entries(checkObject(config.options ?? {}, "options"));
  const options: Options = new Map(described.map(([name, option]) => [name, toOption(name, option)]));
  const values = Object.create(null) as Record<string, unknown>;
  const positionals: string[] = [];

  function store(token: OptionToken): void {
    const positive = allowNegative && token.name.startsWith("no-") ? token.name.slice(3) : undefined;
    if (strict && positive !== undefined && !options.has(token.name) && options.get(positive)?.type === "boolean") {
      checkUsage({ ...token, name: positive }, options.get(positive), allowPositionals);
    } else if (strict) {
      checkUsage(token, options.get(token.name), allowPositionals);
    }
    const negated = positive !== undefined && token.value === undefined;
    if (negated) token.name = positive;
    if (token.name === "__proto__") return;
    const value = token.value ?? !negated;
    values[token.name] = options.get(token.name)?.multiple ? [...((values[token.name] ?? []) as []), value] : value;
  }

  const tokens = tokenize(args, options);
  for (const token of tokens) {
    if (token.kind === "option") store(token);
    if (token.kind !== "positional") continue;
    if (!allowPositionals) {
      const message = `Unexpected argument '${token.value}'. This command does not take positional arguments`;
      throw refusal("UNEXPECTED_POSITIONAL", message);
    }
    positionals.push(token.value);
  }
  for (const [name, option] of options) {
    if (option.default !== undefined && name !== "__proto__") values[name] ??= option.default;
  }
  return { values, positionals, ...(wantsTokens && { tokens }) };
}
