// One run of a script, in a worker of its own.

import type { Input, Report, Request } from "./messages";

/** After a longer wait, such as in a hidden tab, a game goes on from where it was. */
const MAX_FRAME_SECONDS = 0.1;

export interface Audience {
  input(): Input;
  print(text: string): void;
  show(picture: ImageBitmap): void;
  end(error?: string): void;
}

export class Run {
  #worker = new Worker("worker.js");
  #animation = 0;
  #lastFrame?: number;

  constructor(module: WebAssembly.Module, source: string, audience: Audience) {
    const end = (error?: string): void => {
      this.stop();
      audience.end(error);
    };
    this.#worker.onerror = (event) => end(event.message ?? "The worker did not load.");
    this.#worker.onmessage = ({ data: report }: MessageEvent<Report>) => {
      if (report.kind === "output") return audience.print(report.text);
      if (report.picture) audience.show(report.picture);
      if (report.status !== "waiting") return end(report.error);
      this.#animation = requestAnimationFrame((now) => {
        const seconds = Math.min((now - (this.#lastFrame ?? now)) / 1000, MAX_FRAME_SECONDS);
        this.#lastFrame = now;
        this.#send({ kind: "frame", seconds, input: audience.input() });
      });
    };
    this.#send({ kind: "run", module, source });
  }

  #send(request: Request): void {
    this.#worker.postMessage(request);
  }

  stop(): void {
    cancelAnimationFrame(this.#animation);
    this.#worker.onmessage = null;
    this.#worker.terminate();
  }
}
