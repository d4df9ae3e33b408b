// Scripts run here, where an endless loop cannot hold up the page.

import { Machine, type Status } from "./machine.mjs";
import { MAX_OUTPUT, type Input, type Inspection, type Report, type Request } from "./messages";
import { Painter } from "./painter";

const OUTPUT_INTERVAL_MS = 50;

const painter = new Painter();
let machine: Machine;
let input: Input = { keys: [], pointer: [0, 0] };
let error: string | undefined;
let output = "";
let outputSentAt = -Infinity;

function send(message: Report | Inspection, transfer: Transferable[] = []): void {
  postMessage(message, { transfer });
}

function sendOutput(): void {
  if (output === "") return;
  send({ kind: "output", text: output.slice(-MAX_OUTPUT) });
  output = "";
  outputSentAt = performance.now();
}

/** A message for each line would flood the page. */
function sendOutputIfDue(): void {
  if (performance.now() - outputSentAt >= OUTPUT_INTERVAL_MS) sendOutput();
}

function print(text: string): void {
  output += text;
  if (output.length > 2 * MAX_OUTPUT) output = output.slice(-MAX_OUTPUT);
  sendOutputIfDue();
}

function start(module: WebAssembly.Module, source: string): Status {
  machine = new Machine(module, {
    ...painter.functions,
    print,
    fail: (message) => (error = message.slice(0, MAX_OUTPUT)),
    isDown: (key) => input.keys.includes(key),
    pointer: () => input.pointer,
  });
  machine.useClock();
  return machine.run(source, sendOutputIfDue);
}

onmessage = ({ data: request }: MessageEvent<Request>) => {
  if (request.kind === "inspect") {
    const { module, source } = request;
    return send({ source, ...new Machine(module, {}).inspect(source) });
  }
  if (request.kind === "frame") input = request.input;
  const status =
    request.kind === "run" ? start(request.module, request.source) : machine.frame(request.seconds, sendOutputIfDue);
  sendOutput();
  const picture = painter.takePicture();
  send({ kind: "done", status, error, picture }, picture ? [picture] : []);
};
