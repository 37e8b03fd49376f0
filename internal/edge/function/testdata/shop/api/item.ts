export default (request: Request) => Response.json({ item: new URL(request.url).pathname });
