import { enableMapSet, produce } from "immer";

enableMapSet();
const map = produce(new Map([["a", 1]]), (draft) => void draft.set("b", 2));
const set = produce(new Set([1]), (draft) => void draft.add(2));
console.log(map.size, [...set].join());
// prints: 2 1,2
