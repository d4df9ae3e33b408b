// The site in dist/, in headless Chromium. CHROMIUM names the browser, if `chromium` is not on the path.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";

import { context } from "esbuild";
import { chromium } from "playwright-core";

import { playground } from "../tools/module.mjs";

const server = await context({});
const { port } = await server.serve({ servedir: join(playground, "dist"), host: "127.0.0.1", port: 0 });
const origin = `http://127.0.0.1:${port}/`;
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu"],
});
const profile = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
profile.setDefaultTimeout(120_000);
const page = await profile.newPage();

/** @type {string[]} */
const problems = [];
profile.on("request", (request) => request.url().startsWith(origin) || problems.push(request.url()));
page.on("pageerror", (error) => problems.push(error.message));
page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
afterEach(() => assert.deepEqual(problems.splice(0), []));
after(() => Promise.all([browser.close(), server.dispose()]));

/** @type {(selector: string, text: string | RegExp) => Promise<void>} */
const shows = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

/** @param {string} source */
async function type(source) {
  await page.locator(".cm-content").focus();
  await page.keyboard.press("Control+a");
  await page.keyboard.insertText(source);
}

/** @param {string} source */
async function run(source) {
  await type(source);
  await page.keyboard.press("Control+Enter");
}

/**
 * Waits for a colour at a point of the screen.
 * @param {number[]} point
 * @param {string} colour Its red, green and blue, with commas between them.
 */
function draws(point, colour) {
  return page.waitForFunction(
    ({ point: [x, y], colour }) => {
      const copy = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(480, 320).getContext("2d"));
      copy.drawImage(/** @type {HTMLCanvasElement} */ (document.getElementById("screen")), 0, 0, 480, 320);
      return copy.getImageData(x, y, 1, 1).data.slice(0, 3).join() === colour;
    },
    { point, colour },
  );
}

test("it opens on the game, which the keys steer", async () => {
  await page.goto(origin);
  await shows(".tok-keyword", "record");
  await shows("#listing", /record Brick/);
  await draws([240, 302], "255,255,255");
  await page.locator("#screen").focus();
  await page.keyboard.down("ArrowLeft");
  await draws([2, 302], "255,255,255");
  await page.keyboard.up("ArrowLeft");
});

test("the other examples run", async () => {
  for (const name of ["boids", "cube"]) {
    await page.selectOption("#examples", "tour");
    await shows("#status", "Finished");
    await shows("#printed", /THE EAGLE HAS LANDED[^]*43.75\s+4\s+vec2\(5, 8\)/);
    await page.selectOption("#examples", name);
    await draws([1, 1], "11,16,32");
    assert.equal(await page.textContent("#error"), "");
  }
});

test("a script sees the pointer", async () => {
  await run("function frame() if input.down 'pointer' then screen.circle(input.pointer(), 9, 'lime') end end");
  await page.locator("#screen").hover();
  await page.mouse.down();
  await draws([240, 160], "0,255,0");
  await page.mouse.up();
});

test("errors are marked in place", async () => {
  await type("print '🌙é'\nlocal x = == 1");
  await shows(".cm-lintRange-error", /^==$/);
  await run("local ship\n  ship.fuel = 1");
  await shows("#error", "main.lua:2: attempt to index a nil value (local 'ship')");
  await shows(".cm-lintRange-error", /^ship/);
  await run("screen.clear 'lmie'");
  await shows("#error", "'lmie' is no colour");
});

test("an endless loop can be stopped, whatever it does", async () => {
  for (const body of ["", "print(('x'):rep(99))", "pcall(table.sort, {1, 2}, function() while true do end end)"]) {
    await run(`print 'started' while true do ${body} end`);
    await shows("#printed", /started|xxx/);
    await page.click("#stop");
    await shows("#status", "Stopped");
  }
  await run("print(6 * 7)");
  await shows("#printed", /^42\s*$/);
});

test("deep recursion is an error of the script", async () => {
  await run(`local function deep() return (("x"):gsub(".", deep)) end print(pcall(deep))
    print(load(("("):rep(1e5))) print(load("return " .. ("{"):rep(190) .. ("}"):rep(190)), 'survived')`);
  await shows("#printed", /stack overflow[^]*survived/);
});

test("text stays text, also through a link", async () => {
  const markup = "<img src=x onerror=alert(1)></pre>é";
  await run(`print "${markup}" error "${markup}"`);
  await shows("#error", markup);
  await page.click("#share");
  await shows("#status", "Link copied");
  const link = await page.evaluate(() => navigator.clipboard.readText());
  await page.goto("about:blank");
  await page.goto(link);
  for (const part of ["#printed", "#error", "#listing", ".cm-content"]) await shows(part, markup.slice(0, 12));
  assert.equal(await page.locator("img[src=x]").count(), 0);
  await page.goto(link.slice(0, -9));
  await shows("#status", "cut short");
});

test("it fits a phone, and Tab reaches everything", async () => {
  await page.setViewportSize({ width: 320, height: 640 });
  await page.goto("about:blank");
  await page.goto(origin);
  await shows("#listing", /record Brick/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  const reached = [];
  for (let count = 0; count < 9; count++) {
    await page.keyboard.press("Tab");
    reached.push(await page.evaluate(() => document.activeElement?.id || document.activeElement?.ariaLabel));
  }
  assert.deepEqual(reached.filter(Boolean), ["examples", "run", "stop", "share", "Script", "screen", "output", "listing"]);
  await page.keyboard.press("Escape");
  await shows("#status", "Stopped");
});
