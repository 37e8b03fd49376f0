// node:console.
import { console, createConsole } from "../core/console";
import { invalidType } from "./errors";

type Sink = { write(text: string): unknown };

function Console(first: Sink | { stdout: Sink; stderr?: Sink }, second?: Sink): object {
  const { stdout, stderr = stdout } = first && "stdout" in first ? first : { stdout: first, stderr: second };
  if (typeof stdout?.write !== "function") throw invalidType("stdout", "a writable stream", stdout);
  return createConsole((level, text) => (level === "warn" || level === "error" ? stderr : stdout).write(`${text}\n`));
}

export default { ...console, Console };
