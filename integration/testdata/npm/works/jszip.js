import JSZip from "jszip";

const bytes = await new JSZip().file("a.txt", "zipped").generateAsync({ type: "uint8array", compression: "DEFLATE" });
console.log(await (await JSZip.loadAsync(bytes)).file("a.txt").async("string"));
// prints: zipped
