import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

async function restart(): Promise<void> {
  await deactivate();
  const settings = vscode.workspace.getConfiguration("perilune");
  const server = {
    command: settings.get("path", "perilune"),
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
  context.subscriptions.push(listener);
  await restart();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) {
    await client.stop();
  }
}
