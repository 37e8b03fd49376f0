export default defineEventHandler((event) => {
  const body = new ReadableStream({
    async start(controller) {
      const encoder = new TextEncoder();
      controller.enqueue(encoder.encode("first\n"));
      // The test holds back this answer until it has read the first line.
      const gate = await fetch(getQuery(event).gate);
      controller.enqueue(encoder.encode(await gate.text()));
      controller.close();
    },
  });
  return body;
});
