"""Times a whole program."""

import subprocess
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of resident memory
    output: str


def cost_of(*command: object) -> Cost:
    """A child's peak memory starts at its parent's, so GNU time, which is small, starts the command."""
    words = [str(word) for word in command]
    began = time.perf_counter()
    done = subprocess.run(
        ["time", "--quiet", "--format=%M", *words], capture_output=True, text=True, check=False
    )
    seconds = time.perf_counter() - began
    *messages, kilobytes = done.stderr.splitlines()
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(words)}: {messages[-1] if messages else done.returncode}")
    return Cost(seconds, int(kilobytes) * 1024 / 1e6, done.stdout)


def median_cost(*command: object, seconds: float = 0.5) -> Cost:
    """Of as many runs as start within that time."""
    costs = [cost_of(*command)]
    while sum(cost.seconds for cost in costs) < seconds:
        costs.append(cost_of(*command))
    return sorted(costs)[len(costs) // 2]
