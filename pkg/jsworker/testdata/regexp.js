// A subclass gets V8's own match, replace and split, so it is the oracle for the quick ones.
class Generic extends RegExp {}

const sources = [
  "",
  "a",
  "a*",
  "a*?",
  "(a)|(b)",
  "(?<x>a)(?<y>z)?",
  "\\b",
  "$",
  "^",
  ".",
  "(?=b)",
  "(?<=a)",
  "\\s+",
  "(,)",
  "(.)(.)(.)(.)(.)(.)(.)(.)(.)(.)(.)",
];
const texts = ["", "a", "aab", "b a,b  a", "😀a😀", "a\nba\n", "abcdefghijklm"];
const templates = [
  "",
  "x",
  "$",
  "$$",
  "[$&]",
  "$`|$'",
  "$1$2",
  "$0$00$01",
  "$10$11$12$99",
  "$<x>$<y>$<q>",
  "$<x",
  "$z$",
];
const replacers = [...templates, (...args) => JSON.stringify(args), () => 7];

const differences = [];
for (const source of sources)
  for (const flags of ["", "g", "gu", "y", "gy", "gim", "s", "m", "d"])
    for (const text of texts)
      for (const start of [0, 1]) {
        const compare = (what, run) => {
          const [quick, generic] = [RegExp, Generic].map((Kind) => {
            const regexp = new Kind(source, flags);
            regexp.lastIndex = start;
            return JSON.stringify([run(regexp), regexp.lastIndex]);
          });
          if (quick !== generic)
            differences.push(`/${source}/${flags} on ${text}, ${what}: ${quick} against ${generic}`);
        };
        compare("match", (regexp) => text.match(regexp));
        compare("split", (regexp) => text.split(regexp));
        for (const replacer of replacers) compare(String(replacer), (regexp) => text.replace(regexp, replacer));
      }
console.log("differences:", JSON.stringify(differences.slice(0, 10)));
