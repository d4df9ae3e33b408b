// The page. Whatever comes from a script goes into it as text.

import boids from "../scripts/boids.lua";
import bricks from "../scripts/bricks.lua";
import cube from "../scripts/cube.lua";
import tour from "../scripts/tour.lua";
import { Controls } from "./controls";
import { Editor } from "./editor";
import { fromFragment, toFragment } from "./link";
import { MAX_OUTPUT, type Inspection, type Request } from "./messages";
import { Run } from "./runner";

const EXAMPLES: Record<string, string> = { bricks, tour, boids, cube };
const TYPING_PAUSE_MS = 250;
const MAX_LISTING = 200_000;

function element<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

const canvas = element<HTMLCanvasElement>("screen");
const examples = element<HTMLSelectElement>("examples");
const stopButton = element<HTMLButtonElement>("stop");
const screen = canvas.getContext("bitmaprenderer")!;
const controls = new Controls(canvas);
const editor = new Editor(element("editor"), edited);
const inspector = new Worker("worker.js");

let module: WebAssembly.Module | undefined;
let run: Run | undefined;
let typing = 0;
/** The error that ended the last run, which stays marked until the script changes. */
let failure: { source: string; message: string } | undefined;

function say(status: string): void {
  element("status").textContent = status;
}

function print(text: string): void {
  const printed = element("printed");
  printed.textContent = (printed.textContent + text).slice(-MAX_OUTPUT);
  element("output").scrollTop = element("output").scrollHeight;
}

function stop(status: string): void {
  run?.stop();
  run = undefined;
  // A disabled button would lose the keyboard's place.
  stopButton.ariaDisabled = "true";
  say(status);
}

function start(): void {
  if (!module) return;
  const { source } = editor;
  stop("Running");
  stopButton.ariaDisabled = "false";
  element("printed").textContent = element("error").textContent = "";
  screen.transferFromImageBitmap(null);
  failure = undefined;
  inspect();
  controls.take();
  run = new Run(module, source, {
    input: () => controls.take(),
    print,
    show: (picture) => screen.transferFromImageBitmap(picture),
    end(message) {
      stop(message === undefined ? "Finished" : "Failed");
      if (message === undefined) return;
      element("error").textContent = message;
      print("");
      failure = { source, message };
      inspect();
    },
  });
}

function inspect(): void {
  if (module) inspector.postMessage({ kind: "inspect", module, source: editor.source } satisfies Request);
}

inspector.onmessage = ({ data: { source, listing, mark } }: MessageEvent<Inspection>) => {
  if (source !== editor.source) return;
  const text = listing ?? mark?.message ?? "";
  element("listing").textContent = text.length > MAX_LISTING ? `${text.slice(0, MAX_LISTING)}\n…` : text;
  editor.mark(mark);
  if (!mark && failure?.source === source) {
    const line = /main\.lua:(\d+):/.exec(failure.message)?.[1];
    editor.markLine(Number(line ?? 0), failure.message.split("\n")[0]);
  }
};

/** The address always holds the script, so that reloading loses nothing. */
async function updateAddress(): Promise<void> {
  history.replaceState(null, "", await toFragment(editor.source));
}

function edited(): void {
  clearTimeout(typing);
  typing = window.setTimeout(() => {
    const { source } = editor;
    examples.value = Object.keys(EXAMPLES).find((name) => EXAMPLES[name] === source) ?? "";
    inspect();
    void updateAddress();
  }, TYPING_PAUSE_MS);
}

async function openAddress(): Promise<void> {
  try {
    editor.source = (await fromFragment(location.hash)) ?? bricks;
  } catch {
    return stop("This link is cut short, damaged or over 1 MB.");
  }
  start();
}

element("run").onclick = () => {
  start();
  canvas.focus();
};
stopButton.onclick = () => run && stop("Stopped");
element("share").onclick = async () => {
  await updateAddress();
  try {
    await navigator.clipboard.writeText(location.href);
    say("Link copied");
  } catch {
    say("The link is in the address bar");
  }
};
examples.onchange = () => {
  editor.source = EXAMPLES[examples.value];
  start();
};
addEventListener(
  "keydown",
  (event) => {
    if (event.key === "Escape" && run) stop("Stopped");
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    // The editor would add a line.
    event.preventDefault();
    event.stopPropagation();
    start();
  },
  { capture: true },
);
addEventListener("hashchange", openAddress);

try {
  module = await WebAssembly.compileStreaming(fetch("perilune.wasm"));
} catch (error) {
  say("Perilune did not load");
  element("error").textContent = `It needs WebAssembly with SIMD and tail calls.\n${error}`;
}
await openAddress();
