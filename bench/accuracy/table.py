#!/usr/bin/env python3
"""The PERT-GNN paper's Table 3 and its ablations, on simulated and real traces: the pinball loss in ms at p50
and p95, on the last 20% of the requests. Each result is kept in --work, so a stopped run carries on."""

import argparse
import json
import statistics
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
from baselines import BASELINES, LEVELS, pinball, score
from features import Examples, load_examples
from program import BUILT, tailgrad

SIMULATED = {"social-network": 15_000, "alibaba": 20_000}
PAPERS_HISTORY = "--preset=paper --encoder=dag"
OURS = {
    "tailgrad": "",
    "without Time2Vec": "--without=time",
    "without history": "--without=history",
    "without metrics": "--without=metrics",
    "without graph": "--without=graph",
    "edge attention, alpha 0": "--encoder=edge",
    "edge attention, alpha 0.5": "--encoder=edge --alpha=0.5",
    "edge attention, alpha 1": "--encoder=edge --alpha=1",
    "the paper's model": "--preset=paper",
    "its history, 5 steps of 5 s": PAPERS_HISTORY,
    "its history, 20 steps of 5 s": f"{PAPERS_HISTORY} --history-steps=20",
    "its history, 5 steps of 60 s": f"{PAPERS_HISTORY} --history-seconds=60",
}
UNSEEDED = ("floor", "constant", "rolling")
ROWS = (*UNSEEDED, *BASELINES, *OURS)


@dataclass
class DataSet:
    name: str
    folder: Path
    flags: argparse.Namespace

    @cached_property
    def metrics(self) -> Path | None:
        return next(self.folder.glob("metrics*"), None)

    @cached_property
    def inputs(self) -> list[object]:
        if self.name in SIMULATED and not self.folder.exists():
            traces = self.flags.traces or SIMULATED[self.name]
            tailgrad(
                self.flags.program, "simulate", self.name, "-o", self.folder, f"--traces={traces}", "--truth"
            )
        paths = [path for pattern in ("traces*", "spans*") for path in self.folder.glob(pattern)]
        return [*paths, *(["--metrics", self.metrics] if self.metrics else [])]

    def train(self, *flags: str) -> dict:
        return tailgrad(
            self.flags.program, "train", *self.inputs, "-o", self.file("model"), "--no-refit", *flags
        )

    def file(self, name: str) -> Path:
        return self.flags.work / f"{self.name}.{name}"

    @cached_property
    def examples(self) -> Examples:
        self.train("--epochs=1")
        tailgrad(
            self.flags.program,
            "evaluate",
            self.file("model"),
            *self.inputs,
            "--predictions",
            self.file("csv"),
        )
        return load_examples(self.file("csv"), self.metrics, self.file("model"))

    def floor(self) -> list[float]:
        if not self.inputs or not (self.folder / "truth.csv").exists():
            return []
        truth = pd.read_csv(self.folder / "truth.csv").sort_values("start_us")
        test = truth[len(truth) * 4 // 5 :]
        return [pinball(test[f"p{100 * level:.0f}_ms"], test.latency_ms, level) for level in LEVELS]

    def measure(self, row: str, seed: int) -> list[float]:
        if row == "floor":
            return self.floor()
        if row in BASELINES:
            return score(row, self.examples, seed)
        result = self.train(f"--seed={seed}", *OURS.get(row, "--epochs=1").split())
        scores = result["scores"] if row in OURS else result["baselines"][row]
        return [scores[level]["pinball_ms"] for level in ("p50", "p95")]

    def losses(self, row: str, seed: int) -> list[float]:
        kept = self.file(f"{row}.{seed}.json")
        if not kept.exists():
            kept.write_text(json.dumps(self.measure(row, seed)))
        return json.loads(kept.read_text())


def cell(by_seed: list[list[float]]) -> str:
    """Each level's mean, and half the distance from its lowest to its highest seed."""
    return " / ".join(
        f"{statistics.mean(losses):#.4g}"
        + (f" ±{(max(losses) - min(losses)) / 2:.2f}" if len(losses) > 1 else "")
        for losses in zip(*by_seed, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "folders",
        nargs="*",
        type=Path,
        metavar="FOLDER",
        help="with traces* or spans*, and perhaps metrics* as CSV",
    )
    add("--simulated", nargs="*", choices=SIMULATED, default=SIMULATED)
    add("--traces", type=int, help=f"to simulate (default: {SIMULATED})")
    add("--rows", nargs="+", choices=ROWS, default=ROWS, metavar="ROW")
    add("--seeds", type=int, default=3)
    add("--work", type=Path, default=BUILT.parents[1] / "accuracy")
    add("--program", type=Path, default=BUILT)
    flags = parser.parse_args()
    flags.work.mkdir(parents=True, exist_ok=True)
    sets = [DataSet(name, flags.work / name, flags) for name in flags.simulated]
    sets += [DataSet(folder.resolve().name, folder, flags) for folder in flags.folders]
    print("| model | " + " | ".join(data.name for data in sets) + " |\n| --- |" + " ---: |" * len(sets))
    for row in flags.rows:
        seeds = range(1 if row in UNSEEDED else flags.seeds)
        cells = [cell([data.losses(row, seed) for seed in seeds]) for data in sets]
        print(f"| {row} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
