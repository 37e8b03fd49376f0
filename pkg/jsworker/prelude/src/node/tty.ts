// node:tty, which libraries ask before they use colours. Output is never a terminal.
import { unsupported } from "./errors";

export default { isatty: (): boolean => false, ...unsupported("tty", "ReadStream WriteStream") };
