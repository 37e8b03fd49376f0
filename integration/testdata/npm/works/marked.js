import { marked } from "marked";

console.log(marked("*a* [b](/c)").trim());
// prints: <p><em>a</em> <a href="/c">b</a></p>
