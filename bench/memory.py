#!/usr/bin/env python3
"""Compares the peak resident memory of tailgrad_bench and of the leanest peer, each in a process that runs
one row. A row's own share is what it adds to the same process running the `tape` row, which needs none."""

import argparse
import sys
import tempfile
from pathlib import Path

import torch_geometric  # noqa: F401, so that the idle peer has it too

from racing.measure import given_for, ways_of
from racing.ours import Bench
from racing.process import cost_of
from racing.table import print_heading, print_row

ROWS = [
    ("training_step", ""),
    ("training_step_edge", ""),
    ("training_step_edge_by_request", ""),
    ("sat_layer", ""),
    *(("graph_attention", f"--graphs=1 --spans={spans}") for spans in (250, 500, 1000)),
]


def run_peer(folder: Path, op: str, way: str) -> None:
    work = ways_of(op)[way].prepare(given_for(folder, op, "cpu"))
    for _ in range(2):
        work.run()


def megabytes(program: Path, op: str, shape: str) -> tuple[float, float]:
    """Ours, and the leanest peer's."""
    bench = Bench([str(program), *shape.split()], "cpu", 0)
    ours = cost_of(*bench.command, bench.filter([op], [""]), "--benchmark_min_time=0.001")
    ways = [name for name, way in ways_of(op).items() if "cpu" in way.devices and not way.compiles]
    with tempfile.TemporaryDirectory(prefix="tailgrad-memory-") as folder:
        if trouble := bench.dump([op], Path(folder)):
            raise RuntimeError(trouble)
        peers = [cost_of(sys.executable, __file__, "--peer", folder, op, way) for way in ways]
    return ours.megabytes, min(peer.megabytes for peer in peers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", type=Path, default=Path(__file__).parents[1] / "build/bin/tailgrad_bench")
    parser.add_argument("--peer", nargs=3, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.peer:
        return run_peer(Path(flags.peer[0]), *flags.peer[1:])
    idle, idle_peer = megabytes(flags.bench, "tape", "")
    print_heading("row", "tailgrad MB", "its own share", "peer MB", "its own share")
    for op, shape in ROWS:
        ours, peer = megabytes(flags.bench, op, shape)
        print_row(f"`{op} {shape}".strip() + "`", ours, ours - idle, peer, peer - idle_peer)


if __name__ == "__main__":
    main()
