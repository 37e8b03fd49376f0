import { collect, equal, next, ok, rejects, test, text, throws, unhex, utf8 } from "./harness.js";

const parse = (body, type = "multipart/form-data; boundary=b") =>
  new Response(body, { headers: { "content-type": type } }).formData();
const part = (disposition, content) => `--b\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n${content}\r\n`;

test("a blob joins, slices and never changes", async () => {
  const bytes = utf8("cd");
  const blob = new Blob(["ab", bytes, new Blob(["é"]), 1], { type: "Text/X" });
  bytes.fill(0);
  (await blob.bytes()).fill(0);
  (await collect(blob.stream()))[0].fill(0);
  equal(
    [blob.size, blob.type, await blob.text(), await blob.slice(1, -3).text(), blob.slice(5, 2).size],
    [7, "text/x", "abcdé1", "bcd", 0],
  );
  throws(() => new Blob("text"), "TypeError");
});

test("a form survives being a body", async () => {
  const form = new FormData();
  form.append('na"me', "one\ntwo é");
  form.append("file", new File([unhex("00ff0d0a2d2d")], 'résumé "1"\\.bin', { type: "application/x-mine" }));
  form.append("file", new Blob([]));
  const back = await new Response(form).formData();
  const [first, second] = back.getAll("file");
  equal(
    [back.get('na"me'), first.name, first.type, await first.bytes()],
    ["one\r\ntwo é", 'résumé "1"\\.bin', "application/x-mine", unhex("00ff0d0a2d2d")],
  );
  equal([second instanceof File, second.name, second.size], [true, "blob", 0]);
  equal([...(await new Response(new FormData()).formData())], []);
});

test("forms are read as clients write them", async () => {
  const form = await parse(
    `${part("name=bare", "1")}${part('NAME="f"; filename=""', "")}` +
      `${part(`name="g"; filename*=UTF-8''%E2%82%AC+.txt`, "x")}--b--`,
    'Multipart/Form-Data; Boundary="b"',
  );
  equal(
    [form.get("bare"), form.get("f").name, form.get("g").name, form.get("g").type],
    ["1", "", "€+.txt", "text/plain"],
  );
  equal(
    [...(await parse("a=1&b=%C3%A9+", "application/x-www-form-urlencoded; charset=utf-8"))],
    [
      ["a", "1"],
      ["b", "é "],
    ],
  );
});

test("a malformed form is refused, never cut short", async () => {
  await rejects(parse(part('name="a"', "1")), "TypeError");
  await rejects(parse(`${part('name="a"', "1")}--b\r\nContent-Disp`), "TypeError");
  await rejects(parse(`${part('name="a"', "1")}--b\r\n`), "TypeError");
  await rejects(parse(""), "TypeError");
  await rejects(parse(`${part("", "1")}--b--`), "TypeError");
  await rejects(parse("--b--", "multipart/form-data"), "TypeError");
  await rejects(parse("{}", "application/json"), "TypeError");
  await rejects(parse(`${part('name="a"', "").repeat(10_001)}--b--`), "TypeError", /limit of 10000 parts/);
});

test("FormData keeps its order", () => {
  const form = new FormData();
  for (const [name, value] of ["a1", "b2", "a3"]) form.append(name, value);
  form.set("a", 4);
  equal(
    [...form],
    [
      ["a", "4"],
      ["b", "2"],
    ],
  );
  throws(() => form.append("a", "text", "name"), "TypeError");
});

test("FileReader reads in each form", async () => {
  const reader = new FileReader();
  const events = [];
  for (const type of ["loadstart", "progress", "load", "abort"]) {
    reader[`on${type}`] = (event) => events.push(event.type);
  }
  const read = async (method, ...rest) => {
    reader[method](new Blob([unhex("e9")], { type: "text/plain;charset=latin1" }), ...rest);
    await next(reader, "loadend");
    return reader.result;
  };
  equal([await read("readAsText"), events], ["é", ["loadstart", "progress", "load"]]);
  equal(
    [await read("readAsText", "koi8-r"), await read("readAsBinaryString"), await read("readAsDataURL")],
    ["И", "é", "data:text/plain;charset=latin1;base64,6Q=="],
  );
  equal(text(await read("readAsArrayBuffer")), "\ufffd");
  reader.readAsText(new Blob(["a"]));
  throws(() => reader.readAsText(new Blob()), "InvalidStateError");
  reader.abort();
  ok(reader.result === null && reader.readyState === FileReader.DONE && events.at(-1) === "abort");
});
