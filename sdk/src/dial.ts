import { connect, type Socket } from "node:net";
import type { Connection } from "./connection.js";
import type { Frame } from "./types.js";
import type { Target } from "./wire.js";

/** The child process connects to the port, and names a Unix socket that leads there for as long as the call lasts. */
export function dial(connection: Connection, build: Target, port: number): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const call = new AbortController();
    let opened: Socket | undefined;
    // The child keeps its end open meanwhile, so that the socket cannot end as if the server had said all.
    const reset = (message: string): void => {
      opened?.destroy(Object.assign(new Error(message), { code: "ECONNRESET" }));
      call.abort();
    };
    const onFrame = ({ kind, data }: Frame): void => {
      if (kind === "stderr") return void setImmediate(reset, data.toString()); // what has arrived is read first
      const socket = connect(data.toString());
      opened = socket;
      socket.once("error", reject);
      socket.once("connect", () => resolve(socket.off("error", reject)));
      socket.once("close", () => {
        const endedBothWays = socket.readableEnded && socket.writableFinished;
        if (!endedBothWays) call.abort(); // the server may never close its end
      });
    };
    connection.call("dial", { ...build, port }, { signal: call.signal, onFrame }).catch(reject);
  });
}
