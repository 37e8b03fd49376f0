// Node follows the standard in these encodings. Its others are ICU's, so test/web/encoding.js covers those.
const SINGLE_BYTE = `ibm866 iso-8859-2 iso-8859-3 iso-8859-4 iso-8859-5 iso-8859-6 iso-8859-7 iso-8859-8 iso-8859-8-i
  iso-8859-10 iso-8859-13 iso-8859-14 iso-8859-15 iso-8859-16 koi8-r koi8-u macintosh windows-874 windows-1250
  windows-1251 windows-1252 windows-1253 windows-1254 windows-1255 windows-1256 windows-1257 windows-1258
  x-mac-cyrillic x-user-defined`.split(/\s+/);
const BYTES = Array.from({ length: 256 }, (_, byte) => byte);

function decode(decoder, ...pieces) {
  try {
    const texts = pieces.map((piece) => decoder.decode(Uint8Array.from(piece), { stream: true }));
    return escape(texts.join("") + decoder.decode());
  } catch (error) {
    return error.code;
  }
}

for (const label of SINGLE_BYTE) {
  for (const fatal of [false, true]) {
    console.log(label, BYTES.map((byte) => decode(new TextDecoder(label, { fatal }), [byte])).join(" "));
  }
}

for (const label of ["gb18030", "gbk", "utf-16le", "utf-16be", "utf-8"]) {
  const decoder = new TextDecoder(label);
  for (const first of BYTES) {
    const pairs = BYTES.map((second) => decode(decoder, [first], [second]));
    console.log(label, first, decode(decoder, [first]), pairs.join(" "));
  }
}

let seed = 14;
const random = (below) => (seed = (seed * 48271) % 0x7fffffff) % below;
const pick = (list) => list[random(list.length)];

const fourBytes = () => [0x81 + random(0x63), 0x30 + random(10), 0x81 + random(0x7e), 0x30 + random(10)];
const edges = (list) => () => Array.from({ length: random(9) }, () => pick(list));
const INPUTS = {
  gb18030: fourBytes,
  gbk: fourBytes,
  "utf-16le": edges([0, 0x41, 0xd8, 0xdb, 0xdc, 0xdf, 0xfd, 0xfe, 0xff]),
  "utf-16be": edges([0, 0x41, 0xd8, 0xdb, 0xdc, 0xdf, 0xfd, 0xfe, 0xff]),
  "utf-8": edges([0x41, 0x80, 0x90, 0xa0, 0xbb, 0xbf, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xff]),
};
for (const [label, make] of Object.entries(INPUTS)) {
  for (let round = 0; round < 1000; round++) {
    const bytes = make();
    const cut = random(bytes.length + 1);
    const decoder = new TextDecoder(label, { fatal: round % 4 === 0 });
    console.log(label, `${bytes}`, cut, decode(decoder, bytes.slice(0, cut), bytes.slice(cut)));
  }
}
