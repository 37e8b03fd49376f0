import { createElement, useState } from "react";
import { renderToReadableStream } from "react-dom/server";

const Note = () => createElement("p", { className: "a" }, useState("<b>")[0]);
console.log(await new Response(await renderToReadableStream(createElement(Note))).text());
// prints: <p class="a">&lt;b&gt;</p>
