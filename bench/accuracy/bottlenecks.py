#!/usr/bin/env python3
"""Plants a bottleneck in the simulator, and checks predict --explain and --scale against reruns."""

import argparse
import csv
import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

from program import BUILT, tailgrad

# Each is waited for by the API beside it, and keeps its cores about this busy once it is planted.
PLANTS = [
    ("home-timeline", "home-timeline"),
    ("user-timeline", "user-timeline"),
    ("compose-post", "compose"),
    ("text", "compose"),
    ("post-storage", "home-timeline"),
]
UTILISATION = 0.75


def slow_down(call: dict, service: str, factor: float) -> None:
    if call["service"] == service:
        call["work_ms"] *= factor
    for stage in call.get("stages", []):
        for callee in stage:
            slow_down(callee, service, factor)


def trial(program: Path, seed: int, training_flags: list[str], work: Path) -> tuple[bool, list[float]]:
    """Whether the planted service is named first, and the relative errors of the predicted p95."""
    run = partial(tailgrad, program)
    service, word = PLANTS[seed % len(PLANTS)]
    scenario = run("simulate", "social-network", "--print-scenario", "--duration=6h")
    del scenario["rhythm"]
    chosen = next(one for one in scenario["services"] if one["name"] == service)
    chosen.pop("leak_kib", None)  # More replicas would fill their heaps at other times.

    def simulate(name: str, *flags: str) -> Path:
        (work / "scenario.json").write_text(json.dumps(scenario))
        run("simulate", work / "scenario.json", "-o", work / name, f"--seed={seed}", *flags)
        return work / name

    def last_truth(name: str, *flags: str) -> dict[str, str]:
        with (simulate(name, "--traces=1000", "--truth", *flags) / "truth.csv").open() as file:
            return [row for row in csv.DictReader(file) if word in row["operation"]][-1]

    readings = run("inspect", "--metrics", simulate("usual", "--traces=100") / "metrics")["metrics"]
    usual = next(one["mean"] for one in readings if (one["service"], one["feature"]) == (service, "cpu"))
    for api in scenario["apis"]:
        slow_down(api["root"], service, UTILISATION / usual)
    planted = simulate("planted", "--traces=8000")
    more_cores = last_truth("cores", f"--scale={service}=2")
    chosen["replicas"] = [{"version": "a"}, {"version": "b"}]
    more_replicas = last_truth("replicas")

    metrics = ["--metrics", planted / "metrics"]
    run("train", planted / "traces", *metrics, "-o", work / "model", f"--seed={seed}", *training_flags)

    def predict(moment: dict[str, str], flag: str) -> dict:
        apis = run("predict", work / "model", *metrics, "--at", moment["start_us"], flag)["apis"]
        return next(api for api in apis if api["operation"] == moment["operation"])

    first = predict(more_replicas, "--explain")["drivers"][0]["service"]
    cells, errors = [], []
    for truth in (more_replicas, more_cores):
        scaled = predict(truth, f"--scale={service}=2")
        errors.append(scaled["p95_ms"] / float(truth["p95_ms"]) - 1)
        cells.append(f"{float(truth['p95_ms']):.1f} ({errors[-1]:+.0%})")
    figures = f"{scaled['before']['p95_ms']:.1f} | {scaled['p95_ms']:.1f} | {' | '.join(cells)}"
    print(f"| {seed} | {service} | {first} | {figures} |", flush=True)
    return first == service, errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to tailgrad train.")
    parser.add_argument("--program", type=Path, default=BUILT)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    flags, training_flags = parser.parse_known_args()
    print("| seed | planted | named first | p95 before | predicted | twice the replicas | twice the cores |")
    print("| --- " * 7 + "|")
    outcomes = []
    for seed in flags.seeds:
        with tempfile.TemporaryDirectory() as work:
            outcomes.append(trial(flags.program, seed, training_flags, Path(work)))
    print(f"\nNamed first in {sum(named for named, _ in outcomes)} of {len(outcomes)}.")
    for column, rerun in enumerate(("replicas", "cores")):
        errors = [abs(both[column]) for _, both in outcomes]
        print(f"Twice the {rerun}: mean error {statistics.mean(errors):.0%}, largest {max(errors):.0%}.")


if __name__ == "__main__":
    main()
