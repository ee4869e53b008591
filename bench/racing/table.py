"""The results as Markdown, written as they come."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TextIO

from racing.timings import MODES, Timing, Timings

COLUMNS = (
    "op",
    "shape",
    "tailgrad ms",
    "peer ms",
    "ratio",
    "rate",
    "of limit",
    "fastest peer",
    "other peers (ms)",
)


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def print_row(*cells: str | float) -> None:
    print("|", " | ".join(cell if isinstance(cell, str) else figure(cell) for cell in cells), "|", flush=True)


def print_heading(*columns: str) -> None:
    print()
    print_row(*columns)
    print_row(*["---"] * len(columns))


def with_spread(timing: Timing) -> str:
    return f"{figure(timing.median_ms)} ±{timing.spread / 2:.0%}"


def brief(entry: Timing | str) -> str:
    return figure(entry.median_ms) if isinstance(entry, Timing) else entry


def best_in(timings: Timings, mode: str) -> Timing | str:
    """A peer that cannot be replayed, or gains nothing by it, counts as launched."""
    entries = timings.get(mode), timings.get(mode.removeprefix(".replayed"))
    times = [entry for entry in entries if isinstance(entry, Timing)]
    return min(times, key=lambda timing: timing.median_ms) if times else str(entries[0] or timings[""])


class Result(NamedTuple):
    op: str
    shape: str
    timing: Timing
    ratio: float


class Table:
    def __init__(self, file: TextIO, device: str, machine: str, copy: Timing, product: Timing) -> None:
        self.file, self.device = file, device
        # A limit is the best pass, which a busy neighbour cannot lower.
        self.gb_per_s = copy.gb_per_s * copy.median_ms / copy.best_ms
        self.gflop_per_s = product.gflop_per_s * product.median_ms / product.best_ms
        self.results: list[Result] = []
        self.rows: list[list[str]] = []
        self.formulas: dict[str, str] = {}
        self.complete = True
        self.preamble = [
            f"{machine}.",
            f"Limits: a copy moves {figure(self.gb_per_s)} GB/s, "
            f"and a float32 product runs at {figure(self.gflop_per_s)} GFLOP/s.",
            "Times are medians of forward plus backward, ± half the distance between the quartiles.",
        ]
        self.write("\n".join(["", *self.preamble, ""]))
        self.write_line(COLUMNS)
        self.write_line(["---"] * len(COLUMNS))

    def write(self, text: str) -> None:
        print(text, flush=True)
        print(text, file=self.file, flush=True)

    def write_line(self, cells: Sequence[str]) -> None:
        self.write("| " + " | ".join(" ".join(cell.replace("|", "/").split()) for cell in cells) + " |")

    def rate_and_share(self, timing: Timing) -> tuple[str, str]:
        share, rate, unit = max(
            (timing.gb_per_s / self.gb_per_s, timing.gb_per_s, "GB/s"),
            (timing.gflop_per_s / self.gflop_per_s, timing.gflop_per_s, "GFLOP/s"),
        )
        return (f"{figure(rate)} {unit}", f"{share:.0%}") if rate else ("", "")

    def add(self, op: str, shape: str, ours: Timings, peers: Mapping[str, Timings]) -> None:
        for mode in MODES[self.device]:
            entries = {name: best_in(timings, mode) for name, timings in peers.items()}
            times = {name: entry for name, entry in entries.items() if isinstance(entry, Timing)}
            fastest = min(times, key=lambda name: times[name].median_ms, default="")
            others = "; ".join(
                f"{name}: {brief(entry)}" for name, entry in entries.items() if name != fastest
            )
            mine, peer = ours.get(mode) or ours[""], times.get(fastest)
            if peer and ".replayed" in mode and peer is not peers[fastest].get(mode):
                fastest += (
                    f" (launched; replayed: {brief(peers[fastest].get(mode) or peers[fastest]['.replayed'])})"
                )
            elif peer and peer.note:
                fastest += f" ({peer.note})"
            label, ratio, rate = shape + mode.replace(".", ", "), "", ("", "")
            if isinstance(mine, Timing):
                rate = self.rate_and_share(mine)
                self.formulas[op] = mine.note
            if isinstance(mine, Timing) and peer:
                self.results.append(Result(op, label, mine, peer.median_ms / mine.median_ms))
                ratio = f"{self.results[-1].ratio:.2f}x"
            else:
                self.complete = False
            own_time = with_spread(mine) if isinstance(mine, Timing) else mine
            peer_time = with_spread(peer) if peer else "none"
            self.rows.append([op, label, own_time, peer_time, ratio, *rate, fastest, others])
            self.write_line(self.rows[-1])

    def finish(self) -> None:
        if ratios := [result.ratio for result in self.results]:
            self.write(f"\nGeometric mean of {len(ratios)} ratios: {statistics.geometric_mean(ratios):.2f}x.")
            self.write(f"Lowest: {min(ratios):.2f}x.\n")
        for op, formula in self.formulas.items():
            if formula:
                self.write(f"- {op}: {formula}")
