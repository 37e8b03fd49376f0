const chunk = new Uint8Array(64 << 10).fill(65);

export default {
  fetch() {
    let left = 160;
    return new Response(new ReadableStream({
      pull: (controller) => (left-- > 0 ? controller.enqueue(chunk) : controller.close()),
    }));
  },
};
