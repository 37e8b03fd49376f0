// The globals and built-in modules of durable workflows.

export function install(): void {}

export function builtIn(_specifier: string): object | undefined {
  return undefined;
}
