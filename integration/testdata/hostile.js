// Each attack ends by itself, or at the limits that the soak and the benchmark set.
const chunk = new Uint8Array(65536);
const attacks = {
  loop() { for (const end = Date.now() + 5000; Date.now() < end; ); },
  hoard() { const kept = []; while (kept.length < 300) kept.push(new Array(100000).fill(1.5)); return kept.length },
  abort: () => "x".repeat(2e7).split("").length,
  hang: () => Array.prototype.indexOf.call({ length: 2 ** 33 }, 1),
  log() { for (let i = 0; i < 50000; i++) console.log("x".repeat(1000)) },
  calls: (origin) => Promise.allSettled(Array.from({ length: 2000 }, () => fetch(origin))).then(() => "refused"),
  stream() { let n = 0; return new ReadableStream({ pull: (c) => (n++ < 1000 ? c.enqueue(chunk) : c.close()) }) },
};
export default (request) => attacks[new URL(request.url).pathname.slice(1)](new URL(request.url).origin);
