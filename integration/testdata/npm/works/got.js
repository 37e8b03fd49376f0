import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import got from "got";

const parsed = await got.post(process.env.ECHO, { json: { n: 1 } }).json();
const streamed = await text(Readable.from(["one ", "two"]).pipe(got.stream.post(process.env.ECHO)));
console.log(parsed, streamed);
// prints: { n: 1 } one two
