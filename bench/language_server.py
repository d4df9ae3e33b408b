#!/usr/bin/env python3
"""Times `perilune lsp` beside lua-language-server on a project of 100,000 lines. See README.md."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

MODULES, METHODS, EDITS = 200, 49, 15
TARGET = 0.5
PATIENCE_SECONDS = 300
Message = dict[str, Any]


def module(number: int) -> str:
    """500 lines of plain Lua, which both servers understand: a class that uses the one before."""
    lines = [
        f'local Below = require "units.unit{number - 1}"' if number else "local Below = { new = print }",
        "local Unit = {}",
        "Unit.__index = Unit",
        "",
        "function Unit.new(name)",
        "  local unit = { name = name, hp = 10, items = {}, below = Below.new(name) }",
        "  return setmetatable(unit, Unit)",
        "end",
        "",
    ]
    for index in range(METHODS):
        lines += [
            f"-- Works out step {index} of a turn.",
            f"function Unit:step{index}(amount, target)",
            f"  local total = math.max(self.hp - amount, {index})",
            "  for _, item in ipairs(self.items) do",
            "    if item.weight > total then total = total + item.weight end",
            "  end",
            f'  self.note{index} = string.format("%s:%d", self.name, total)',
            f"  return target and self.below:step{(index + 1) % METHODS}(total, target) or total",
            "end",
            "",
        ]
    return "\n".join([*lines, "return Unit", ""])


class Client:
    """Talks to one server, and answers its requests with nothing."""

    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.last_id = 0

    def send(self, **message: object) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def receive(self, is_wanted: Callable[[Message], bool]) -> Message:
        assert self.process.stdout
        while True:
            length = 0
            while line := self.process.stdout.readline().strip():
                name, _, value = line.partition(b":")
                length = int(value) if name.lower() == b"content-length" else length
            message: Message = json.loads(self.process.stdout.read(length))
            if "method" in message and "id" in message:
                self.send(id=message["id"], result=None)
            elif is_wanted(message):
                return message

    def ask(self, method: str, params: object) -> Message:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        return self.receive(lambda message: message.get("id") == self.last_id)

    def await_warning(self, uri: str, name: str) -> None:
        def is_it(message: Message) -> bool:
            params = message.get("params", {})
            return bool(params.get("uri") == uri) and any(name in it["message"] for it in params.get("diagnostics", []))

        self.receive(is_it)

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def measure(command: list[str], root: Path) -> list[float]:
    """The median milliseconds from an edit to its diagnostic and to its completions, and the peak MiB."""
    client, path = Client(command), root / f"units/unit{MODULES // 2}.lua"
    uri, version = path.as_uri(), 0
    start = path.read_text().removesuffix("return Unit\n")

    def edit(line: str) -> float:
        nonlocal version
        version += 1
        change = {"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": f"{start}{line}\nreturn Unit\n"}]}
        began = time.perf_counter()
        client.send(method="textDocument/didChange", params=change)
        return began

    capabilities: Message = {"textDocument": {"publishDiagnostics": {}}}
    client.ask("initialize", {"processId": os.getpid(), "rootUri": root.as_uri(), "capabilities": capabilities})
    client.send(method="initialized", params={})
    document = {"uri": uri, "languageId": "lua", "version": 0, "text": f"{start}return Unit\n"}
    client.send(method="textDocument/didOpen", params={"textDocument": document})
    # Each answers this once it has read the whole project.
    client.ask("textDocument/definition", {"textDocument": {"uri": uri}, "position": {"line": 0, "character": 7}})
    edit("print(first_slip)")
    client.await_warning(uri, "first_slip")
    diagnosed, completed = [], []
    for index in range(EDITS):
        began = edit(f"print(slip{index}_)")
        client.await_warning(uri, f"slip{index}_")
        diagnosed.append(1000 * (time.perf_counter() - began))
        line = f'local made{index} = Below.new("it"):'
        began = edit(line)
        place = {"textDocument": {"uri": uri}, "position": {"line": start.count("\n"), "character": len(line)}}
        answer = client.ask("textDocument/completion", place)
        completed.append(1000 * (time.perf_counter() - began))
        if "step48" not in json.dumps(answer):
            sys.exit(f"{command[0]} did not complete the methods of another module")
    peak = client.peak_mib()
    client.process.kill()
    client.process.wait()
    return [median(diagnosed), median(completed), peak]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("perilune", help="the command, built for release")
    parser.add_argument("peer", help="lua-language-server")
    args = parser.parse_args()
    signal.alarm(PATIENCE_SECONDS)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "game")
        (root / "units").mkdir(parents=True)
        for number in range(MODULES):
            (root / f"units/unit{number}.lua").write_text(module(number))
        # The peer would otherwise go on to diagnose every closed file in the background.
        (root / ".luarc.json").write_text('{ "diagnostics.workspaceDelay": -1 }')
        ours = measure([args.perilune, "lsp"], root)
        theirs = measure([args.peer, f"--logpath={scratch}/log", f"--metapath={scratch}/meta"], root)
    print("| | Perilune | lua-language-server | Ratio |\n|---|--:|--:|--:|")
    for title, own, other in zip(["Edit to diagnostics, ms", "Edit to completions, ms", "Peak memory, MiB"], ours, theirs):
        print(f"| {title} | {own:.1f} | {other:.1f} | {own / other:.2f} |")
    if any(own > TARGET * other for own, other in zip(ours, theirs)):
        sys.exit(f"a ratio is above {TARGET}")


if __name__ == "__main__":
    main()
