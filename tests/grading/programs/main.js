const mode = require("fs").readFileSync(0, "utf8").trim();
if (mode === "crash") throw new Error(mode);
while (mode === "loop");
for (const kept = []; mode === "hog"; ) kept.push(Buffer.alloc(8 << 20, 1));
console.log(mode);
