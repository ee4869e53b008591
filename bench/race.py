#!/usr/bin/env python3
"""Races tailgrad_bench against PyTorch and PyG on the same inputs. A peer is timed only if its outputs and
gradients agree with tailgrad's, and the fastest one counts. Exits with 1 if some op got no ratio."""

import argparse
import os
import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from racing.ours import Bench
from racing.report import write_report
from racing.shapes import Shape, shapes_named
from racing.table import Table
from racing.timings import Timing, Timings
from racing.worker import PeerError, Worker, one_line

HERE = Path(__file__).resolve().parent
RACED = sorted(path.stem for path in HERE.glob("peers/*.py") if "\nWAYS" in path.read_text())
DEFAULTS = {
    "cpu": {"shapes": ["default"], "seconds": 0.4, "compile_seconds": 0},
    "cuda": {"shapes": ["default", "large", "power-law"], "seconds": 0.03, "compile_seconds": 90},
}
LIMIT_SECONDS = {"cpu": 0.5, "cuda": 0.03}  # for the machine's limits, whatever --seconds is
PEERS_ON_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def or_reason(measure: Callable[[], Timings], mode: str = "") -> Timings:
    try:
        return measure()
    except (PeerError, RuntimeError) as error:
        return {mode: one_line(error)}


def required(timing: Timing | str) -> Timing:
    if isinstance(timing, Timing):
        return timing
    raise RuntimeError(timing)


class Race:
    def __init__(self, flags: argparse.Namespace, worker: Worker) -> None:
        self.flags, self.worker = flags, worker
        self.compile_s_left: float = flags.compile_seconds

    def bench(self, *shape: str) -> Bench:
        command = [
            str(self.flags.bench),
            f"--threads={self.flags.threads}",
            f"--seed={self.flags.seed}",
            *["--avx2"] * self.flags.avx2,
            *shape,
        ]
        return Bench(command, self.flags.device, self.flags.seconds)

    def describe_machine(self) -> str:
        models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = f"{models[0] if models else platform.machine()}, threads: {self.flags.threads}"
        try:
            return f"{processor}; {self.worker.call('describe')}"
        except PeerError as error:
            return f"{processor}; no peers: {error}"

    def time_way(self, folder: Path, op: str, way: str, compiles: bool) -> Timings:
        if not compiles:
            self.worker.call("check", folder, op, way)
        elif self.compile_s_left <= 0:
            return {"": "left out (--compile-seconds)"}
        else:
            began = time.monotonic()
            try:
                self.worker.call("check", folder, op, way, limit_s=self.compile_s_left + 10)
            finally:
                self.compile_s_left -= time.monotonic() - began
        timings: Timings = self.worker.call("time_launched")
        if self.flags.device == "cuda":
            timings |= or_reason(lambda: self.worker.call("time_replayed"), ".replayed")
        return timings

    def time_peers(self, folder: Path, op: str) -> dict[str, Timings]:
        try:
            ways: dict[str, bool] = self.worker.call("ways", op)
        except PeerError as error:
            return {"missing": {"": str(error)}}
        return {
            way: or_reason(partial(self.time_way, folder, op, way, compiles))
            for way, compiles in ways.items()
        }

    def run_op(self, table: Table, shape: Shape, folder: Path, op: str, rivals: list[str]) -> None:
        peers = self.time_peers(folder, op)
        for rival in rivals:
            peers[rival] = or_reason(partial(self.worker.call, "check_rival", folder, op, rival))
        agreeing = [rival for rival in rivals if not peers[rival]]
        try:
            ours = self.bench(*shape.flags).time([op, *agreeing])
        except RuntimeError as error:
            ours = {row: {"": one_line(error)} for row in (op, *agreeing)}
        table.add(op, shape.name, ours.pop(op), peers | ours)

    def run_shape(self, table: Table, shape: Shape) -> None:
        bench = self.bench(*shape.flags)
        rows = bench.rows()
        ops = [op for op in self.flags.ops or shape.ops or RACED if op in rows and op in (shape.ops or RACED)]
        rivals = {op: [row for row in rows if row.startswith(op + ":")] for op in ops}
        if not ops:
            return
        with tempfile.TemporaryDirectory(prefix="tailgrad-race-") as folder:
            if trouble := bench.dump([row for op in ops for row in (op, *rivals[op])], Path(folder)):
                print(f"race.py: {shape.name}: {trouble}", file=sys.stderr)
            for op in ops:
                self.run_op(table, shape, Path(folder), op, rivals[op])

    def run(self) -> bool:
        machine = self.describe_machine()
        limits = replace(self.bench(), seconds=LIMIT_SECONDS[self.flags.device]).time(
            ["copy", "product"], [""]
        )
        copy, product = required(limits["copy"][""]), required(limits["product"][""])
        with self.flags.output.open("a", encoding="utf-8") as file:
            table = Table(file, self.flags.device, machine, copy, product)
            for shape in self.flags.shapes:
                try:
                    self.run_shape(table, shape)
                except RuntimeError as error:
                    table.add("all", shape.name, {"": one_line(error)}, {})
            table.finish()
        if self.flags.report:
            write_report(self.flags.report, self.flags.bench.parent.parent / "report.html", table)
        return table.complete and bool(table.results)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--ops", nargs="+", choices=RACED, metavar="OP", help=f"any of {', '.join(RACED)} (default: all)")
    add(
        "--shapes",
        nargs="+",
        metavar="SHAPE",
        help="default, large, power-law, sweep, or tailgrad_bench's flags as graphs=8,spans=2:9,width=96 "
        "(default: the first on the CPU, the first three on the GPU)",
    )
    add(
        "--output", type=Path, default=Path(os.devnull), help="also append the table to this file, row by row"
    )
    add("--report", type=Path, help="also write an HTML page, with the ratios and a roofline")
    add(
        "--bench",
        type=Path,
        default=HERE.parent / "build/bin/tailgrad_bench",
        help="the path of tailgrad_bench",
    )
    add(
        "--threads",
        type=int,
        default=len(os.sched_getaffinity(0)),
        help="for both sides (default: one a core)",
    )
    add("--avx2", action="store_true", help="hold both sides to AVX2")
    add("--seed", type=int, default=0)
    add("--seconds", type=float, help="spent on each timing (default: 0.4 on the CPU, 0.03 on the GPU)")
    add(
        "--compile-seconds",
        type=float,
        help="for torch.compile in all, and 0 leaves it out (default: 0 on the CPU, 90 on the GPU)",
    )
    parser.set_defaults(**DEFAULTS[parser.parse_args().device])
    flags = parser.parse_args()
    if flags.threads < 1 or flags.seconds <= 0:
        parser.error("--threads and --seconds must be above 0")
    flags.bench = flags.bench.absolute()
    try:
        flags.shapes = [shape for name in flags.shapes for shape in shapes_named(name, flags.device)]
    except ValueError as error:
        parser.error(str(error))
    return flags


def main() -> int:
    flags = parse_flags()
    if flags.avx2:
        os.environ.update(PEERS_ON_AVX2)
    worker = Worker(flags.device, flags.seconds, flags.threads)
    try:
        return 0 if Race(flags, worker).run() else 1
    except (OSError, RuntimeError) as error:
        print(f"race.py: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        worker.stop()


if __name__ == "__main__":
    sys.exit(main())
