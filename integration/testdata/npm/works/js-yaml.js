import { dump, load } from "js-yaml";

console.log(load(dump(load("a: &list [1, two]\nb: *list"))));
// prints: { a: [ 1, 'two' ], b: [ 1, 'two' ] }
