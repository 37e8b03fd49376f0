import { ErrorResponse, HTTP, JSONResponse } from "thunder:http";
import { prices } from "./items.ts";

export default {
  POST(request: Request) {
    const item = new URL(request.url).pathname.split("/")[3];
    if (!prices.has(item)) return ErrorResponse("no such item", { item }).status(HTTP.NotFound);
    return JSONResponse({ order: crypto.randomUUID(), item, price: prices.get(item) }).status(HTTP.Created);
  },
};
