import qs from "qs";

console.log(qs.parse(qs.stringify({ a: { b: ["é"] } })));
// prints: { a: { b: [ 'é' ] } }
