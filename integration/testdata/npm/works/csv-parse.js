import { Readable } from "node:stream";
import { parse } from "csv-parse";

console.log(await Readable.from(['a,b\r\n1,"2', ',3"\r\n']).pipe(parse({ columns: true })).toArray());
// prints: [ { a: '1', b: '2,3' } ]
