import { readFileSync } from "node:fs";

const mode: string = readFileSync(0, "utf8").trim();
if (mode === "crash") throw new Error(mode);
while (mode === "loop");
for (const kept: Buffer[] = []; mode === "hog"; ) kept.push(Buffer.alloc(8 << 20, 1));
console.log(await Promise.resolve(mode));
