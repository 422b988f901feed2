// Bundles the console into the folder that is named, where the api finds it.
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";

import { build } from "esbuild";

const folder = process.argv[2];
const draft = `${folder}.draft`;

async function licences() {
  const { packages } = JSON.parse(await readFile("package-lock.json", "utf8"));
  const shipped = Object.entries(packages).filter(([path, { dev }]) => path && !dev);
  const texts = shipped.map(async ([path, { license }]) => {
    const text = await readFile(join(path, "LICENSE"), "utf8").catch(() => license);
    return `==> ${path.replace("node_modules/", "")}\n${text}\n`;
  });
  return (await Promise.all(texts)).join("\n");
}

await rm(draft, { recursive: true, force: true });
await mkdir(draft, { recursive: true });
const { metafile } = await build({
  entryPoints: ["src/main.tsx"],
  outdir: draft,
  entryNames: "[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  target: "es2022",
  minify: true,
  metafile: true,
  external: ["node:*"], // With these the client would look for a local stack.
  logLevel: "warning",
});
const [script, { cssBundle }] = Object.entries(metafile.outputs).find(
  ([, output]) => output.entryPoint === "src/main.tsx",
);
const page = await readFile("index.html", "utf8");
await writeFile(
  join(draft, "index.html"),
  page.replace("main.js", basename(script)).replace("main.css", basename(cssBundle)),
);
await writeFile(join(draft, "copyright"), await licences());
await rm(folder, { recursive: true, force: true });
await rename(draft, folder);
