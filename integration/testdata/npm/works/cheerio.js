import { load } from "cheerio";

console.log(load("<ul><li class=a>x &amp; y<li>z")("li.a").text());
// prints: x & y
