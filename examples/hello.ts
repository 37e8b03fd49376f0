// nativesandbox js examples/hello.ts
interface Greeting {
  to: string;
}

function greet({ to }: Greeting): string {
  return `Hello from ${to}!`;
}

console.log(greet({ to: "a V8 isolate in a container" }));
