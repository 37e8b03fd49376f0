// Turns values into text for a console.

function show(value: unknown): string {
  if (value instanceof Error) return value.stack ?? String(value);
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** Formats the arguments of `console.log`. */
export function format(args: unknown[]): string {
  return args.map(show).join(" ");
}

/** Describes a thrown value, with its stack. It never throws. */
export function describeThrown(error: unknown): string {
  try {
    return format([error]);
  } catch {
    return "a value that cannot be printed";
  }
}
