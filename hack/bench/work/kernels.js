// Small loops over the built-ins that a lockdown could slow. Prints the best time of each, in ms, as JSON.
// oxlint-disable unicorn/no-new-array, unicorn/no-useless-spread -- they are part of the work
const numbers = Array.from({ length: 1000 }, (_, i) => (i * 7919) % 1000);
const words = numbers.map((n) => `word${n}`);
const text = words.join(" ");
const lines = words.slice(0, 200).map((word, i) => `${word}, ${i};${words[i + 1]} ,end`);
const record = { id: 1, tags: words.slice(0, 20), nested: { list: numbers.slice(0, 50), ok: true } };

class Shape {
  constructor(size) { this.size = size; }
  area() { return this.size; }
  toString() { return `shape ${this.size}`; }
}
class Square extends Shape {
  area() { return super.area() * this.size; }
}

const kernels = {
  array() {
    let sum = 0;
    for (let round = 0; round < 600; round++) {
      const filled = new Array(1000);
      for (let i = 0; i < filled.length; i++) filled[i] = i;
      const mapped = [...numbers.map((n) => n + round).filter((n) => n & 1), ...filled.slice(500)];
      for (const n of mapped) sum += n;
      if (round % 10 === 0) sum += mapped.sort((a, b) => a - b)[0];
    }
    return sum;
  },
  string() {
    let sum = 0;
    for (let round = 0; round < 300; round++) {
      let built = "";
      for (const word of text.split(" ")) built += word.toUpperCase().slice(2) + word.length.toString();
      sum += built.indexOf("999") + [...built.slice(0, 500)].length;
    }
    return sum;
  },
  regexp() {
    let sum = 0;
    for (let round = 0; round < 100; round++) {
      for (const word of words) if (/\d{3}$/.test(word)) sum += /(\d)(\d)/.exec(word)[2].length;
      sum += text.replace(/o(r)d/g, "$1").length + text.replace(/\d+/g, (digits) => digits.length).length;
      sum += text.split(/\s+/).length + text.match(/9\d/g).length;
    }
    return sum;
  },
  split() {
    let sum = 0;
    for (let round = 0; round < 200; round++) {
      sum += text.split(/\s+/).length;
      for (const line of lines) sum += line.split(/\s*[,;]\s*/).length;
    }
    return sum;
  },
  replace() {
    let sum = 0;
    for (let round = 0; round < 100; round++) {
      sum += text.replace(/\s+/g, "-").length + text.replace(/([a-z]+)(\d+)/g, "$2:$1").length;
      for (const line of lines) sum += line.replace(/[,;]/g, (mark) => (mark === "," ? "%2C" : "%3B")).length;
    }
    return sum;
  },
  map() {
    let sum = 0;
    for (let round = 0; round < 300; round++) {
      const counts = new Map();
      for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
      for (const [, count] of counts) sum += count;
      sum += new Set(numbers).size;
    }
    return sum;
  },
  json() {
    let sum = 0;
    for (let round = 0; round < 10000; round++) sum += JSON.parse(JSON.stringify(record)).tags.length;
    return sum;
  },
  async promise() {
    let sum = 0;
    const step = async (n) => n + 1;
    for (let round = 0; round < 200; round++) {
      for (let i = 0; i < 500; i++) sum = await step(sum);
      sum += (await Promise.all(numbers.map((n) => Promise.resolve(n).then((m) => m + 1)))).length;
    }
    return sum;
  },
  class() {
    let sum = 0;
    for (let round = 0; round < 2000; round++) {
      const shapes = numbers.map((n) => (n & 1 ? new Square(n) : new Shape(n)));
      for (const shape of shapes)
        if (shape instanceof Shape && Object.prototype.hasOwnProperty.call(shape, "size")) sum += shape.area();
      sum += String(shapes[round % 1000]).length;
    }
    return sum;
  },
};

const best = {};
for (const [name, kernel] of Object.entries(kernels)) {
  best[name] = Infinity;
  for (let run = 0; run < 7; run++) {
    const start = performance.now();
    await kernel();
    best[name] = Math.min(best[name], performance.now() - start);
  }
}
console.log(JSON.stringify(best));
