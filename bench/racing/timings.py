from dataclasses import dataclass

# The ways of timing, by the suffix that tailgrad_bench gives them.
MODES = {"cpu": [""], "cuda": ["", ".flushed", ".replayed", ".replayed.flushed"]}


@dataclass(frozen=True)
class Timing:
    median_ms: float
    spread: float  # the distance between the quartiles, over the median
    gb_per_s: float = 0
    gflop_per_s: float = 0
    note: str = ""
    best_ms: float = 0


# By mode: a time, or the reason why there is none.
Timings = dict[str, Timing | str]
