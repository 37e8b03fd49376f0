import iconv from "iconv-lite";

const bytes = iconv.encode("да", "koi8-r");
console.log(bytes, iconv.decode(bytes, "koi8-r"));
// prints: <Buffer c4 c1> да
