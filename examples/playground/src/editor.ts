// The editor: CodeMirror, with Lua's highlighting and Perilune's errors.

import { StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { lua } from "@codemirror/legacy-modes/mode/lua";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { classHighlighter } from "@lezer/highlight";
import { basicSetup, EditorView } from "codemirror";

import type { Mark } from "./machine.mjs";

const language = StreamLanguage.define({
  ...lua,
  token(stream, state) {
    const style = lua.token(stream, state);
    // It is no reserved word, and declares a record only before a name.
    const declares = style === "variable" && stream.current() === "record" && stream.match(/^\s+\w+\s*([{:]|from)/, false);
    return declares ? "keyword" : style;
  },
});

export class Editor {
  #view: EditorView;

  constructor(parent: HTMLElement, onChange: () => void) {
    const extensions = [
      basicSetup,
      language,
      syntaxHighlighting(classHighlighter),
      lintGutter(),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "Script" }),
      EditorView.updateListener.of((update) => update.docChanged && onChange()),
    ];
    this.#view = new EditorView({ parent, extensions });
  }

  get source(): string {
    return this.#view.state.doc.toString();
  }

  /** Undo brings the old script back. */
  set source(insert: string) {
    const changes = { from: 0, to: this.#view.state.doc.length, insert };
    this.#view.dispatch({ changes, selection: { anchor: 0 }, scrollIntoView: true });
  }

  mark(mark?: Mark): void {
    const diagnostics = mark ? [{ ...mark, severity: "error" as const }] : [];
    this.#view.dispatch(setDiagnostics(this.#view.state, diagnostics));
  }

  markLine(number: number, message: string): void {
    const { doc } = this.#view.state;
    if (number < 1 || number > doc.lines) return;
    const { to, text } = doc.line(number);
    this.mark({ from: to - text.trimStart().length, to, message });
  }
}
