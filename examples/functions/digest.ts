// The shape of a Cloudflare Worker: curl --data-binary @README.md localhost:8080/digest/
export default {
  async fetch(request: Request, _env: unknown, ctx: { waitUntil(work: Promise<unknown>): void }): Promise<Response> {
    const body = await request.arrayBuffer();
    const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", body));
    const sha256 = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
    ctx.waitUntil(audit(sha256)); // goes on after the response
    return Response.json({ bytes: body.byteLength, sha256 });
  },
};

async function audit(sha256: string): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, 10));
  console.log("digested", sha256);
}
