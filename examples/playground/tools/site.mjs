// Builds the static site in dist/. With --serve it then serves it, on the port in PORT or else a free one.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { context } from "esbuild";

import { compile, playground } from "./module.mjs";

const dist = join(playground, "dist");
mkdirSync(dist, { recursive: true });
writeFileSync(join(dist, "perilune.wasm"), compile({ compiler: true }));

const site = await context({
  absWorkingDir: playground,
  entryPoints: ["src/index.html", "src/style.css", "src/main.ts", "src/worker.ts"],
  loader: { ".html": "copy", ".lua": "text" },
  outdir: dist,
  bundle: true,
  minify: true,
  format: "esm",
});
await site.rebuild();
if (process.argv.includes("--serve")) {
  const port = process.env.PORT ? Number(process.env.PORT) : undefined;
  const server = await site.serve({ servedir: dist, host: "127.0.0.1", port });
  console.log(`The playground is at http://127.0.0.1:${server.port}/`);
} else {
  await site.dispose();
}
