#!/usr/bin/env python3
"""Runs the shooter with no display, and checks what it prints and the pictures that it saves."""

import os
import struct
import subprocess
import sys
import tempfile
import unittest
import zlib
from pathlib import Path

HERE = Path(__file__).resolve().parent
WIDTH, HEIGHT = 800, 500
ROW = 3 * WIDTH


def read_picture(path: Path) -> bytes:
    """The RGB bytes of a PNG file as the engine writes it: one chunk of rows that add to the last."""
    data = path.read_bytes()
    assert struct.unpack(">4sII", data[12:24]) == (b"IHDR", WIDTH, HEIGHT)
    rows = zlib.decompress(data[41:-16])
    pixels = bytearray(ROW)
    for start in range(1, len(rows), ROW + 1):
        pixels += bytes((a + b) & 255 for a, b in zip(pixels[-ROW:], rows[start : start + ROW]))
    return bytes(pixels[ROW:])


class Shooter(unittest.TestCase):
    program: Path

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def launch(self, *arguments: object, status: int = 0, video: str = "dummy") -> str:
        result = subprocess.run(
            [self.program, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"SDL_VIDEODRIVER": video},
            capture_output=True,
            check=False,
            text=True,
            timeout=300,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stderr if status else result.stdout

    def write(self, name: str, *lines: str) -> str:
        (self.folder / name).write_text("\n".join(lines))
        return name

    def play(self, frames: int, *cues: str) -> str:
        return self.launch("--frames", frames, "--replay", self.write("input", *cues))

    def test_the_flight_gives_the_picture_in_the_readme(self) -> None:
        output = self.launch("--frames", 1186, "--replay", HERE / "flight.replay", "--picture", "last.png")
        self.assertEqual(output, "playing: score 2600, wave 2, lives 1, ship at vec2(497, 430)\n")
        pairs = zip(read_picture(self.folder / "last.png"), read_picture(HERE.parent / "picture.png"))
        self.assertLess(sum(abs(a - b) > 16 for a, b in pairs), 1000)

    def test_the_title_waits_for_the_player(self) -> None:
        self.assertEqual(self.play(300), "title: score 0, wave 0, lives 3, ship at vec2(400, 420)\n")

    def test_the_ship_eases_towards_the_mouse(self) -> None:
        self.assertIn("ship at vec2(358, 389)", self.play(1, "1 move 100 200"))
        self.assertIn("ship at vec2(100, 200)", self.play(60, "1 move 100 200"))
        self.assertIn("ship at vec2(24, 476)", self.play(60, "1 move -50 900"))

    def test_keys_steer_start_and_pause(self) -> None:
        self.assertIn("ship at vec2(630, 420)", self.play(90, "1 key right down", "31 key right up"))
        paused = self.play(60, "1 key space down", "2 key p down", "3 move 100 100")
        self.assertEqual(paused, "paused: score 0, wave 1, lives 3, ship at vec2(400, 420)\n")

    def test_an_idle_ship_is_lost_and_fire_starts_again(self) -> None:
        start = ["1 key space down", "2 key space up"]
        self.assertRegex(self.play(4000, *start), "^over: .* lives 0")
        self.assertIn("playing: score 0, wave 1, lives 3", self.play(4000, *start, "4000 key space down"))

    def test_escape_leaves_a_window(self) -> None:
        cues = self.write("input", "2 button left down 400 420", "5 key escape down")
        self.assertIn("playing: score 0, wave 1", self.launch("--replay", cues))

    def test_callbacks_and_drawing(self) -> None:
        cues = ["1 key Space down", "2 move 3 4", "2 button right down 5 6", "3 key space up", "9 key a down"]
        options = ["--frames", "4", "--replay", self.write("input", *cues), "--picture", "shapes.png"]
        self.assertEqual(
            self.launch(*options, HERE / "engine.lua").replace("\t", " ").splitlines(),
            [
                "load 1",
                "1 key space true",
                "2 mouse vec2(3, 4)",
                "2 mouse vec2(5, 6) right true",
                "3 key space false",
                "quit 4 4",
            ],
        )
        row = read_picture(self.folder / "shapes.png")[50 * ROW :]
        white = (255, 255, 255)
        colours = [(0, 0, 100), white, (95, 105, 0), (255, 0, 0), (100, 0, 50), (1, 2, 3), white, (10, 20, 130)]
        for shape, colour in enumerate(colours):
            for level, expected in zip(row[3 * 50 * shape :], colour):
                self.assertAlmostEqual(level, expected, delta=4, msg=f"shape {shape}")

    def test_bad_input_is_explained(self) -> None:
        for usage in (["--frames"], ["--frames", "0"], ["--picture", "a.png"], ["--fast", "1"], ["a", "b"]):
            self.assertIn("usage:", self.launch(*usage, status=2))
        failing = self.write("failing.lua", "return {draw = function()", "error('no paint') end}")
        for arguments, message in [
            (["absent.lua"], "cannot open absent.lua"),
            ([self.write("empty.lua")], "must return a table"),
            ([failing], "failing.lua:2: no paint\nstack traceback:"),
            (["--replay", "absent"], "cannot open absent"),
            (["--replay", self.write("unknown", "# note", "1 key nothing down")], "unknown:2: expected a frame"),
            (["--replay", self.write("order", "2 move 0 0", "1 move 0 0")], "order:2: frames count from 1"),
            (["--picture", "absent/a.png"], "cannot write absent/a.png"),
        ]:
            self.assertIn(message, self.launch("--frames", 1, *arguments, status=1))
        self.assertIn("there is no display", self.launch(status=1, video="offscreen"))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: check.py SHOOTER_EXECUTABLE")
    Shooter.program = Path(sys.argv.pop(1)).resolve()
    unittest.main()
