"""Runs tailgrad_bench."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from racing.timings import MODES, Timing, Timings


@dataclass(frozen=True)
class Bench:
    command: Sequence[str]  # with the flags of a shape
    device: str
    seconds: float  # for each row

    def run(self, *flags: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*self.command, *flags], capture_output=True, text=True, check=False)

    def output(self, *flags: str) -> str:
        """A row that fails says so itself, so only a run that printed nothing, or crashed, is an error."""
        done = self.run(*flags)
        if not done.stdout or done.returncode < 0:
            raise RuntimeError(done.stderr.strip() or f"tailgrad_bench ended with status {done.returncode}")
        return done.stdout

    def rows(self) -> list[str]:
        names = self.output("--benchmark_list_tests", f"--benchmark_filter=^[^.]*/{self.device}")
        return [name.split("/")[0] for name in names.split()]

    def filter(self, rows: Sequence[str], modes: Sequence[str]) -> str:
        suffixes = "|".join(mode + "/" for mode in modes).replace(".", r"\.")
        return f"--benchmark_filter=^({'|'.join(rows)})({suffixes}){self.device}"

    def dump(self, rows: Sequence[str], folder: Path) -> str:
        """Returns what went wrong, if anything did."""
        done = self.run(self.filter(rows, [""]), f"--dump={folder}")
        return "" if done.returncode == 0 else f"status {done.returncode}: {done.stderr.strip()}"

    def time(self, rows: Sequence[str], modes: Sequence[str] = ()) -> dict[str, Timings]:
        report = self.output(
            self.filter(rows, modes or MODES[self.device]),
            "--benchmark_format=json",
            f"--benchmark_min_time={self.seconds}",
        )
        timings: dict[str, Timings] = defaultdict(dict)
        for line in json.loads(report)["benchmarks"]:
            row, dot, mode = line["name"].split("/")[0].partition(".")
            timings[row][dot + mode] = line.get("error_message") or Timing(
                line["median_ms"],
                line["spread"],
                line.get("gb_per_s", 0),
                line.get("gflop_per_s", 0),
                line.get("label", ""),
                line["best_ms"],
            )
        return timings
