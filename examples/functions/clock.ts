// Server-sent events: curl -N localhost:8080/clock/
import { StreamResponse } from "thunder:http";

export default function clock() {
  const encoder = new TextEncoder();
  let timer: number;
  const ticks = new ReadableStream({
    start(controller) {
      const tick = () => controller.enqueue(encoder.encode(`data: ${new Date().toISOString()}\n\n`));
      tick();
      timer = setInterval(tick, 1000);
    },
    cancel() {
      clearInterval(timer);
      console.log("the client left");
    },
  });
  return StreamResponse(ticks).sse();
}
