// nativesandbox serve examples/functions/hello.ts
// curl localhost:8080/hello/
export default function hello(): Response {
  return new Response("Hello, world!\n");
}
