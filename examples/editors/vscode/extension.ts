import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

function command(): string {
  return vscode.workspace.getConfiguration("perilune").get("path", "perilune");
}

/** Without a launch.json, the script in the editor is run. */
function complete(folder: vscode.WorkspaceFolder | undefined, given: vscode.DebugConfiguration): vscode.DebugConfiguration {
  const script = { type: "perilune", request: "launch", name: "Run this script", program: "${file}" };
  const place = folder ? { cwd: folder.uri.fsPath, sourceRoots: [folder.uri.fsPath] } : {};
  return { ...place, ...given, ...(given.request ? {} : script) };
}

async function restart(): Promise<void> {
  await deactivate();
  const settings = vscode.workspace.getConfiguration("perilune");
  const server = {
    command: command(),
    args: ["lsp", ...settings.get<string[]>("arguments", [])],
  };
  client = new LanguageClient("perilune", "Perilune", server, { documentSelector: [{ language: "lua" }] });
  await client.start();
}

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const listener = vscode.workspace.onDidChangeConfiguration(async (change) => {
    if (change.affectsConfiguration("perilune")) {
      await restart();
    }
  });
  context.subscriptions.push(
    listener,
    vscode.debug.registerDebugConfigurationProvider("perilune", { resolveDebugConfiguration: complete }),
    vscode.debug.registerDebugAdapterDescriptorFactory("perilune", {
      createDebugAdapterDescriptor: () => new vscode.DebugAdapterExecutable(command(), ["dap"]),
    }),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) {
    await client.stop();
  }
}
