#!/usr/bin/env python3
"""Fits and optimises a simulated application with 20 balanced groups, and simulates the answer."""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

SERVICES = [f"service{number:02}" for number in range(20)]
# Of each version: its slowness, and the cost of a request's being there.
VERSIONS = {"v1": (0.7, 6.0), "v2": (1.0, 2.5), "v3": (1.5, 1.0)}
REPLICAS = [f"{service}-{version}" for service in SERVICES for version in VERSIONS]
COSTS = {name: VERSIONS[name[-2:]][1] for name in REPLICAS}


def application() -> dict[str, Any]:
    """Each of five APIs calls four services in turn, and each of those four more."""
    draw = random.Random(0)

    def call(service: str, api: int, callees: list[dict[str, Any]]) -> dict[str, Any]:
        stages = [[callee] for callee in callees]
        return {"service": service, "operation": f"op{api}", "work_ms": draw.uniform(6, 14), "stages": stages}

    apis = []
    for api in range(5):
        leaves = [call(service, api, []) for service in draw.sample(SERVICES[4:], 16)]
        apis.append({"root": call("gateway", api, [call(SERVICES[i], api, leaves[i::4]) for i in range(4)])})
    replicas = [{"version": version, "slowness": slowness} for version, (slowness, _) in VERSIONS.items()]
    services = [{"name": name, "cores": 1, "replicas": replicas} for name in SERVICES]
    return {
        "version": 1,
        "requests_per_s": 50,
        "load_drift": 0,
        "traces": 5000,
        "services": [{"name": "gateway", "cores": 4}, *services],
        "apis": apis,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=Path(__file__).parent.parent / "build/bin/tailgrad")
    parser.add_argument("--solver", default="auto")
    flags = parser.parse_args()

    def tailgrad(*words: object) -> Any:
        command = [str(word) for word in (flags.program, *words, "--json")]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    def timed(verb: str, *words: object) -> Any:
        start, before = time.monotonic(), os.times()
        result = tailgrad("fluid", verb, *words, "--solver", flags.solver)
        processor = sum(os.times()[2:4]) - sum(before[2:4])
        print(f"{verb}: {time.monotonic() - start:.1f} s, and {processor:.1f} s of processor time")
        return result

    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model.safetensors")

        def record(name: str, settings: list[dict[str, float]], seed: int) -> list[Path]:
            named = [{"name": f"at{i}", "weights": weights} for i, weights in enumerate(settings)]
            scenario = Path(scratch, f"{name}.json")
            scenario.write_text(json.dumps(application() | {"settings": named}))
            tailgrad("simulate", scenario, "-o", Path(scratch, name), "--seed", seed)
            return sorted(Path(scratch, name).glob("at*"))

        draw = random.Random(1)
        settings = [{name: draw.uniform(0.1, 1) for name in REPLICAS} for _ in range(5)]
        recordings = record("training", [*settings, dict.fromkeys(REPLICAS, 1.0)], seed=1)
        processors = ("--processors", "1,gateway=4")
        fit = timed("fit", *recordings, "--base", recordings[-1], *processors, "-o", model)
        print(f"  {fit['states']} states, left-out errors {fit['left_out_error']}")

        even = fit["recordings"][-1]
        limit_ms = round(1.25 * even["p95_ms"])
        costs = ",".join(f"{name}={cost}" for name, cost in COSTS.items())
        best = timed("optimize", model, "--cost", costs, "--limit", f"p95={limit_ms}ms")
        print(f"  limit {limit_ms} ms: expects cost {best['cost']:.2f}, p95 {best['p95_ms']:.0f} ms")

        check = record("check", [best["weights"]], seed=2)
        [there] = tailgrad("fluid", "fit", *check, *processors, "-o", model)["recordings"]
        for name, measured in (("even weights", even), ("the answer", there)):
            cost = sum(COSTS[replica] * measured["queues"][replica] for replica in REPLICAS)
            print(f"simulated at {name}: a cost of {cost:.2f} and a p95 of {measured['p95_ms']:.0f} ms")


if __name__ == "__main__":
    main()
