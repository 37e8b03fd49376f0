import ts from "typescript";

const { outputText } = ts.transpileModule("const n: number = 1 as const;", { compilerOptions: { target: "es2022" } });
console.log(outputText.trim().split("\n").at(-1), ts.sys.fileExists("/bundle/works/typescript.js"));
// prints: const n = 1; true
