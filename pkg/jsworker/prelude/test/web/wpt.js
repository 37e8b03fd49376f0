// The cases of web-platform-tests for URL and URLPattern. The Go test sets `input`.
import { equal, ok, test, throws } from "./harness.js";

const URL_PARTS = [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
];
const PATTERN_PARTS = ["protocol", "username", "password", "hostname", "port", "pathname", "search", "hash"];

const suites = {
  "urltestdata.json"(cases) {
    for (const each of cases.filter((item) => typeof item === "object")) {
      const args = each.base === null ? [each.input] : [each.input, each.base];
      test(JSON.stringify(args), () => {
        equal(URL.canParse(...args), !each.failure, "canParse");
        if (each.failure) return throws(() => new URL(...args), "TypeError");
        const url = new URL(...args);
        for (const part of URL_PARTS) if (part in each) equal(url[part], each[part], part);
        if ("searchParams" in each) equal(url.searchParams.toString(), each.searchParams, "searchParams");
      });
    }
  },

  "setters_tests.json"(setters) {
    for (const [setter, cases] of Object.entries(setters).filter(([name]) => name !== "comment")) {
      for (const { href, new_value: value, expected } of cases) {
        test(JSON.stringify([href, setter, value]), () => {
          const url = new URL(href);
          url[setter] = value;
          for (const part of Object.keys(expected)) equal(url[part], expected[part], part);
        });
      }
    }
  },

  "urlpatterntestdata.json"(cases) {
    for (const each of cases) {
      test(JSON.stringify([each.pattern, each.inputs ?? []]), () => {
        if (each.expected_obj === "error") return throws(() => new URLPattern(...each.pattern), "TypeError");
        const pattern = new URLPattern(...each.pattern);
        for (const part of PATTERN_PARTS) {
          equal(pattern[part], each.expected_obj?.[part] ?? impliedPattern(each, part), part);
        }
        if (each.inputs) checkMatch(pattern, each);
      });
    }
  },
};

/** What a part of a pattern must be when the case leaves it unsaid. */
function impliedPattern({ pattern: [init, base], exactly_empty_components: empty }, part) {
  if (empty?.includes(part)) return "";
  const given = typeof init === "object" ? init : {};
  if (given[part]) return given[part];
  const credential = part === "username" || part === "password";
  const earlier = PATTERN_PARTS.slice(0, PATTERN_PARTS.indexOf(part)).filter(
    (name) => name !== "username" && name !== "password",
  );
  const baseUrl = given.baseURL ?? (typeof base === "string" ? base : undefined);
  if (credential || !baseUrl || earlier.some((name) => name in given)) return "*";
  const value = new URL(baseUrl)[part];
  return part === "protocol" ? value.slice(0, -1) : part === "search" || part === "hash" ? value.slice(1) : value;
}

function checkMatch(pattern, { inputs, expected_match: expected, exactly_empty_components: empty }) {
  if (expected === "error") {
    throws(() => pattern.test(...inputs), "TypeError");
    return throws(() => pattern.exec(...inputs), "TypeError");
  }
  equal(pattern.test(...inputs), Boolean(expected), "test");
  const result = pattern.exec(...inputs);
  if (!expected) return equal(result, null, "exec");
  const expectedInputs = expected.inputs ?? inputs;
  ok(result.inputs.length === expectedInputs.length, "the number of inputs");
  result.inputs.forEach((input, index) => {
    if (typeof input === "string") equal(input, expectedInputs[index], "inputs");
    else for (const part of PATTERN_PARTS) equal(input[part], expectedInputs[index][part], `inputs.${part}`);
  });
  for (const part of PATTERN_PARTS) {
    const { input = "", groups = empty?.includes(part) ? {} : { 0: "" } } = expected[part] ?? {};
    equal(
      result[part],
      { input, groups: Object.fromEntries(Object.entries(groups).map(([name, value]) => [name, value ?? undefined])) },
      part,
    );
  }
}

suites[input.name](JSON.parse(input.data));
