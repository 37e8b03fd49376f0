import { v4, v5, version } from "uuid";

console.log(version(v4()), v5("www.example.com", v5.DNS));
// prints: 4 2ed6657d-e927-568b-95e1-2665a8aea6a2
