import { format } from "./format";
import { type Level, writeLine } from "./output";

const method = (level: Level) => (...args: unknown[]): void => writeLine(level, format(args));

export const console = { debug: method("debug"), log: method("log"), info: method("info"), warn: method("warn"), error: method("error") };
