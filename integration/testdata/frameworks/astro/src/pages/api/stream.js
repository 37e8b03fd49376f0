export function GET({ url }) {
  const body = new ReadableStream({
    async start(controller) {
      const encoder = new TextEncoder();
      controller.enqueue(encoder.encode("first\n"));
      // The test holds back this answer until it has read the first line.
      const gate = await fetch(url.searchParams.get("gate"));
      controller.enqueue(encoder.encode(await gate.text()));
      controller.close();
    },
  });
  return new Response(body);
}
