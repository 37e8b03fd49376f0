export default (request: Request): Response => new Response(`hello from ${new URL(request.url).pathname}`);
