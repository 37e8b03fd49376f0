import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { HttpsProxyAgent } from "https-proxy-agent";

// Only the proxy is dialled. It stands for the far end too, and echoes what comes through its tunnel.
const agent = new HttpsProxyAgent(process.env.ECHO);
const [response] = await once(http.request("http://127.0.0.1:1/", { method: "POST", agent }).end("hello"), "response");
console.log(await text(response));
// prints: hello through 127.0.0.1:1
