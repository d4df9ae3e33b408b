#!/usr/bin/env python3
"""Builds Perilune and its peers, and measures them. Prints Markdown tables and writes charts."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

import compare
from chart import bar_chart
from compare import HERE, Row

TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or HERE.parent / "target")
TITLES = {
    "lua54": "Lua 5.4",
    "lua55": "Lua 5.5",
    "luau": "Luau",
    "luajit": "LuaJIT",
    "luau-jit": "Luau, native",
    "luajit-jit": "LuaJIT, JIT on",
    "interpreter": "Perilune's interpreter",
}
CHARTED = ("luajit-jit", "luau-jit", "lua54")
# The inner iterations of each benchmark of Are We Fast Yet; each is a size that it can verify.
AWFY = {
    "bounce": 400, "cd": 100, "deltablue": 6000, "havlak": 1, "json": 30, "list": 400,
    "mandelbrot": 500, "nbody": 250000, "permute": 300, "queens": 400, "richards": 10,
    "sieve": 900, "storage": 200, "towers": 150,
}  # fmt: skip
# The smaller size of each case of scaling.lua.
SCALING = {
    "appends": 1_000_000, "queue": 200_000, "churn": 100_000, "strings": 100_000,
    "sorting": 100_000, "coroutines": 20_000,
}  # fmt: skip
STARTS = 400

Commands = dict[str, list[str]]


def print_table(title: str, head: list[str], rows: dict[str, list[float]], digits: int = 2) -> None:
    print(f"\n| {title} | {' | '.join(head)} |\n|---|{'--:|' * len(head)}")
    for label, values in rows.items():
        print(f"| {label} | {' | '.join(f'{value:.{digits}f}' for value in values)} |")
    sys.stdout.flush()


def with_mean(rows: dict[str, list[float]]) -> dict[str, list[float]]:
    return {**rows, "Geometric mean": [geometric_mean(column) for column in zip(*rows.values())]}


def measure_folder(folder: Path, commands: Commands, runs: int, scratch: Path) -> dict[str, Row]:
    rows = {s.stem: compare.measure(s, commands, runs, scratch) for s in sorted(folder.glob("*.lua"))}
    for workload, row in rows.items():
        for name, result in row.items():
            if result.error:
                sys.exit(f"{workload} failed on {name}: {result.error}")
    return rows


def report_times(suite: str, rows: dict[str, Row], out: Path) -> None:
    table = {workload: compare.ratios(row) for workload, row in rows.items()}
    measured = next(iter(table.values()))

    def columns(names: list[str]) -> dict[str, list[float]]:
        return with_mean({w: [ratios[n] or 0 for n in names] for w, ratios in table.items()})

    names = [name for name in TITLES if name in measured]
    shown = columns(names)
    if "interpreter" in measured:
        means = shown["Geometric mean"]
        shown["The same for the interpreter"] = [mean / means[-1] for mean in means]
    print_table(suite, [TITLES[name] for name in names], shown)
    names = [name for name in CHARTED if name in measured]
    title = f"{suite}: Perilune's CPU time over each peer's (below 1 is a win)"
    chart = bar_chart(title, [TITLES[name] for name in names], columns(names))
    (out / f"{suite}.svg").write_text(chart)


def report_heap(rows: dict[str, Row]) -> None:
    peaks = {w: [row[n].rss_mib or 0 for n in ("product", "lua54")] for w, row in rows.items()}
    table = with_mean({w: [ours, theirs, ours / theirs] for w, (ours, theirs) in peaks.items()})
    print_table("heap", ["Perilune, MiB", "Lua 5.4, MiB", "Ratio"], table)


def write_awfy(sources: Path, folder: Path) -> Path:
    folder.mkdir()
    for name, size in AWFY.items():
        search = f"package.path = [[{sources.resolve()}/?.lua]]\n"
        run = f'print(assert(require("{name}"):inner_benchmark_loop({size})))\n'
        (folder / f"{name}.lua").write_text(search + run)
    return folder


def cost(command: list[str], scratch: Path) -> tuple[float, float]:
    result, _ = compare.execute(command, scratch / "log")
    if result.error or not result.rss_mib:
        sys.exit(f"{' '.join(command)} failed: {result.error}")
    return result.seconds[0], result.rss_mib


def report_scaling(commands: Commands, runs: int, scratch: Path) -> None:
    rows: dict[str, list[float]] = {case: [] for case in SCALING}
    for case, size in SCALING.items():
        for name in ("product", "lua54"):
            command = [*commands[name], str(HERE / "scaling.lua"), case]
            small, large = (
                min(cost([*command, str(count)], scratch) for _ in range(runs))
                for count in (size, 10 * size)
            )
            rows[case] += [large[0] / small[0], large[1] / small[1]]
    print_table("Ten times the data", ["Time", "Memory", "Lua 5.4's time", "Its memory"], rows, 1)


def report_start(product: str, lua: str) -> None:
    """Times whole processes in turn. They are too short for the launcher that compare.py uses."""
    times: dict[str, list[float]] = {product: [], lua: []}
    for _ in range(STARTS):
        for program, samples in times.items():
            _, status, usage = os.wait4(os.posix_spawn(program, [program, "-e", ""], {}), 0)
            if status:
                sys.exit(f"{program} failed to start")
            samples.append(1000 * (usage.ru_utime + usage.ru_stime))
    ours, theirs = median(times[product]), median(times[lua])
    print_table("Start-up", ["Perilune, ms", "Lua 5.4, ms", "Ratio"], {'`-e ""`': [ours, theirs, ours / theirs]})


def report_sampling(product: str, runs: int, scratch: Path) -> None:
    ratios = {}
    for script in sorted((HERE / "plain").glob("*.lua")):
        commands = [[product, *words, str(script)] for words in ([], ["profile", "--sample"])]
        rounds = [[cost(command, scratch)[0] for command in commands] for _ in range(runs)]
        ratios[script.stem] = [median(sampled / plain for plain, sampled in rounds)]
    print_table("Sampling", ["CPU time over an ordinary run's"], with_mean(ratios))


def main() -> None:
    parts = ("plain", "vector", "styles", "heap", "scaling", "sampling", "start")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="default: %(default)s")
    parser.add_argument("--out", type=Path, default=TARGET / "charts", help="default: %(default)s")
    parser.add_argument("--product", type=Path, metavar="PATH", help="measure this, and build none")
    parser.add_argument("--awfy", type=Path, metavar="DIR", help="benchmarks/Lua of Are We Fast Yet")
    args = parser.parse_args()
    lua = shutil.which("lua5.4")
    if "start" in args.only and not lua:
        parser.error("the start-up comparison needs lua5.4; install it, or leave it out with --only")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if not compare.adopt_orphans():
        parser.error("measuring needs Linux")

    if not args.product:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=HERE.parent, check=True)
    subprocess.run([HERE / "peers" / "build.sh"], stdout=sys.stderr, check=True)
    product = str((args.product or TARGET / "release" / "perilune").resolve())
    everyone = {**{name: compare.peer_command(name) for name in compare.PEERS}, "product": [product]}
    everyone["interpreter"] = [product, "--native", "off"]
    beside_lua = {name: everyone[name] for name in ("lua54", "product")}
    beside_luajit = {name: everyone[name] for name in ("lua54", "luajit-jit", "product", "interpreter")}
    args.out.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        for suite in ("plain", "vector", "styles"):
            if suite in args.only:
                report_times(suite, measure_folder(HERE / suite, everyone, args.runs, scratch), args.out)
        if args.awfy:
            folder = write_awfy(args.awfy, scratch / "awfy")
            report_times("awfy", measure_folder(folder, beside_luajit, args.runs, scratch), args.out)
        if "heap" in args.only:
            report_heap(measure_folder(HERE / "heap", beside_lua, 1, scratch))
        if "scaling" in args.only:
            report_scaling(beside_lua, min(args.runs, 3), scratch)
        if "sampling" in args.only:
            report_sampling(product, args.runs, scratch)
    if "start" in args.only and lua:
        report_start(product, lua)
    print(f"\nThe charts are in {args.out}.")


if __name__ == "__main__":
    main()
