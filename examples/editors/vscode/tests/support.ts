import assert from "node:assert/strict";
import { ChildProcess, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { TestContext } from "node:test";
import { DebugClient } from "@vscode/debugadapter-testsupport";
import { DebugProtocol } from "@vscode/debugprotocol";

/** A program that the environment names: PERILUNE, RUST_GAME or C_GAME. */
export function built(name: string): string {
  return process.env[name] ?? assert.fail(`set ${name}, as .ci/check-editors does`);
}

/** A folder with these files, which goes when the test ends. */
export function project(test: TestContext, files: Record<string, string>): string {
  const folder = mkdtempSync(join(tmpdir(), "perilune é "));
  test.after(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

export type Breakpoint = number | DebugProtocol.SourceBreakpoint;

/** The real client, which keeps its events so that none is missed. */
export class Client extends DebugClient {
  output = "";
  /** The last stop, and the frames of its thread. */
  lastStop!: DebugProtocol.StoppedEvent["body"];
  frames: DebugProtocol.StackFrame[] = [];
  private readonly events: DebugProtocol.Event[] = [];

  constructor() {
    super(built("PERILUNE"), "dap", "perilune");
    this.on("output", (event: DebugProtocol.OutputEvent) => (this.output += event.body.output));
    for (const name of ["stopped", "exited", "terminated", "initialized", "breakpoint"]) {
      this.on(name, (event: DebugProtocol.Event) => {
        this.events.push(event);
        this.emit("kept");
      });
    }
  }

  /** A client of the adapter, or with a port, of a game. */
  static async open(test: TestContext, port?: number): Promise<Client> {
    const client = new Client();
    await client.start(port);
    test.after(() => client.vanish());
    await client.initializeRequest();
    return client;
  }

  use(input: Readable, output: Writable): void {
    this.connect(input, output);
  }

  vanish(): void {
    const own = this as unknown as { _adapterProcess?: ChildProcess; _socket?: Writable };
    own._adapterProcess?.stdin?.end();
    own._socket?.destroy();
  }

  /** The first event of one of these kinds that has not been taken yet. */
  async take(...names: string[]): Promise<DebugProtocol.Event> {
    for (;;) {
      const index = this.events.findIndex((event) => names.includes(event.event));
      if (index >= 0) {
        return this.events.splice(index, 1)[0];
      }
      await new Promise((resolve) => this.once("kept", resolve));
    }
  }

  async breakAt(path: string, wanted: Breakpoint[]): Promise<DebugProtocol.Breakpoint[]> {
    const breakpoints = wanted.map((it) => (typeof it === "number" ? { line: it } : it));
    return (await this.setBreakpointsRequest({ source: { path }, breakpoints })).body.breakpoints;
  }

  /** Waits for the next stop, and gives its function and line, or "exit" and the status. */
  async where(): Promise<string> {
    const event = await this.take("stopped", "exited");
    if (event.event === "exited") {
      return `exit ${event.body.exitCode}`;
    }
    this.lastStop = event.body;
    this.frames = (await this.stackTraceRequest({ threadId: event.body.threadId })).body.stackFrames;
    return `${this.frames[0].name}:${this.frames[0].line}`;
  }

  /** Sends each of these in turn, and gives where each stops. */
  async go(...commands: string[]): Promise<string> {
    const places = [];
    for (const command of commands) {
      await this.customRequest(command, { threadId: this.lastStop.threadId });
      places.push(await this.where());
    }
    return places.join(" ");
  }

  async value(expression: string, level = 0, context = "repl"): Promise<string> {
    return (await this.evaluateRequest({ expression, frameId: this.frames[level].id, context })).body.result;
  }

  async scope(name: string, frameId = this.frames[0].id): Promise<number> {
    const { scopes } = (await this.scopesRequest({ frameId })).body;
    return scopes.find((scope) => scope.name === name)?.variablesReference ?? assert.fail(name);
  }

  async list(variablesReference: number, more = {}): Promise<Record<string, DebugProtocol.Variable>> {
    const { variables } = (await this.variablesRequest({ variablesReference, ...more })).body;
    return Object.fromEntries(variables.map((it) => [it.name, it]));
  }

  async texts(variablesReference: number, more = {}): Promise<Record<string, string>> {
    const all = Object.values(await this.list(variablesReference, more));
    return Object.fromEntries(all.map((it) => [it.name, it.value]));
  }
}

/** Launches a script, in the order that an editor keeps. */
export async function launch(test: TestContext, source: string, breakpoints: Breakpoint[], settings = {}, filters: string[] = []): Promise<Client> {
  const program = join(project(test, { "main.lua": source }), "main.lua");
  const client = await Client.open(test);
  await Promise.all([client.customRequest("launch", { program, ...settings }), client.take("initialized")]);
  await client.breakAt(program, breakpoints);
  await client.setExceptionBreakpointsRequest({ filters });
  await client.configurationDoneRequest();
  return client;
}

export interface Game {
  port: number;
  token: string;
  process: ChildProcess;
  /** Waits until it prints this line. */
  prints(line: string): Promise<void>;
}

/** Starts a game, which first prints its port and token. */
export async function play(test: TestContext, name: string, argument: string): Promise<Game> {
  const game = spawn(built(name), [argument], { stdio: ["ignore", "pipe", "inherit"] });
  test.after(() => game.kill());
  const lines = createInterface({ input: game.stdout })[Symbol.asyncIterator]();
  const next = async (): Promise<string> => (await lines.next()).value ?? assert.fail("the game has ended");
  const [, port, , token] = (await next()).split(" ");
  const prints = async (line: string): Promise<void> => {
    while ((await next()) !== line);
  };
  return { port: Number(port), token, process: game, prints };
}
