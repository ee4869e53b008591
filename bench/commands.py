#!/usr/bin/env python3
"""Times whole programs from start to exit, on generated data: each command, an epoch on one thread and on
all, the readers against bare parsers, and the library's examples against their twins."""

import argparse
import gc
import importlib
import json
import os
import re
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import readers
from racing.process import cost_of, median_cost
from racing.table import print_heading, print_row

EPOCHS = {"dag": 8, "edge": 2, "sat": 1}  # by encoder
READ_ITEMS = 1_000_000  # spans or readings
# Traces for the latency tool, and in each recording of the fluid tool.
SIZES = {"small": (2_000, 1_000), "large": (50_000, 20_000)}


def median_seconds(work: Callable[[], object]) -> float:
    """After one call to warm up."""
    times = []
    for _ in range(4):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def commands_on(folder: Path, size: str) -> dict[str, list[object]]:
    """In the order in which they need each other's files."""
    traces, recorded = SIZES[size]
    social, face, model, weights = (folder / size / name for name in ("social", "face", "model", "weights"))
    data = [social / "traces", "--metrics", social / "metrics"]
    days = ["--duration", "6h"] if size == "small" else []
    goal = ["--cost", "backend-v1=3,backend-v2=1", "--limit", "p95=450ms"]
    return {
        "--help": ["--help"],
        "simulate social-network": ["simulate", "social-network", *days, "--traces", traces, "-o", social],
        "inspect": ["inspect", *data],
        "train": ["train", *data, "-o", model],
        "evaluate": ["evaluate", model, *data],
        "predict": ["predict", model],
        "predict --explain": ["predict", model, "--explain"],
        "simulate face-detect": ["simulate", "face-detect", "--traces", recorded, "-o", face],
        "fluid fit": ["fluid", "fit", face / "p*", "--processors", 4, "-o", weights],
        "fluid predict": ["fluid", "predict", weights, "--weights", "backend-v1=0.3,backend-v2=0.7"],
        "fluid optimize": ["fluid", "optimize", weights, *goal],
    }


def time_commands(programs: Path, folder: Path) -> None:
    def expanded(word: object) -> list[object]:
        if isinstance(word, Path) and "*" in word.name:
            return [*sorted(word.parent.glob(word.name))]
        return [word]

    print_heading("command", *(f"{size} {unit}" for size in SIZES for unit in ("s", "MB")))
    by_size = [commands_on(folder, size) for size in SIZES]
    for name in by_size[0]:
        measure = cost_of if name.startswith("simulate") else median_cost  # it does not overwrite
        costs = [
            measure(programs / "tailgrad", *(each for word in commands[name] for each in expanded(word)))
            for commands in by_size
        ]
        print_row(f"`{name}`", *(value for cost in costs for value in cost[:2]))


def time_epochs(programs: Path, folder: Path) -> None:
    tailgrad, threads, data = programs / "tailgrad", len(os.sched_getaffinity(0)), folder / "epochs"
    cost_of(tailgrad, "simulate", "social-network", "--duration", "1d", "--traces", 10_000, "-o", data)
    train = [tailgrad, "train", data / "traces", "--metrics", data / "metrics", "-o", folder / "model"]
    train += ["--no-refit", "--json"]
    print_heading("encoder", "an epoch on 1 thread, s", f"on {threads}, s", "ratio", "MB")
    for encoder, epochs in EPOCHS.items():
        # In turn, and the best of three, since a busy neighbour holds up all threads at once.
        costs = [
            cost_of(*train, "--encoder", encoder, "--epochs", epochs, "--threads", count)
            for count in (1, threads) * 3
        ]
        seconds = [json.loads(cost.output)["seconds_per_epoch"] for cost in costs]
        alone, together = min(seconds[::2]), min(seconds[1::2])
        print_row(f"`{encoder}`", alone, together, alone / together, costs[1].megabytes)


def time_readers(programs: Path, folder: Path) -> None:
    import orjson
    import pyarrow.csv

    parsers: dict[str, Callable[[Path], object]] = {
        "orjson": lambda path: orjson.loads(path.read_bytes()),
        "orjson, by line": lambda path: list(map(orjson.loads, path.read_bytes().splitlines())),
        "pyarrow": pyarrow.csv.read_csv,
    }
    print_heading("`inspect`", "MB", "s", "parser alone", "s", "ratio")
    gc.disable()  # which makes orjson several times as fast
    for name, (flags, text, parser) in readers.FORMATS.items():
        path = readers.write(folder / "cpu.txt", text(READ_ITEMS))
        os.sync()
        ours = median_cost(programs / "tailgrad", "inspect", *flags, path).seconds
        theirs = median_seconds(partial(parsers[parser], path))
        print_row(name, path.stat().st_size / 1e6, ours, parser, theirs, theirs / ours)
    gc.enable()


def time_examples(programs: Path, _folder: Path) -> None:
    """A twin's start, data and compilation are not timed."""
    import torch

    print_heading("example", "s", "result", "fastest twin", "s", "result", "ratio")
    for example in "node_classification", "neural_ode":
        ours = median_cost(programs / example)
        twins = []
        for name, prepare in importlib.import_module(f"twins.{example}").TWINS.items():
            train = prepare()
            for threads in {1, len(os.sched_getaffinity(0))}:
                torch.set_num_threads(threads)
                twins.append((median_seconds(train), name, train()))
        seconds, name, result = min(twins)
        own_result = float(re.findall(r"[\d.]+", ours.output)[-1])
        print_row(f"`{example}`", ours.seconds, own_result, name, seconds, result, seconds / ours.seconds)


PARTS = {"commands": time_commands, "epochs": time_epochs, "readers": time_readers, "examples": time_examples}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    try:
        with tempfile.TemporaryDirectory(prefix="tailgrad-commands-") as folder:
            for name, part in PARTS.items():
                if name in flags.only:
                    part(flags.programs, Path(folder))
    except (OSError, RuntimeError) as error:
        print(f"commands.py: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
