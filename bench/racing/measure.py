"""Checks and times the peers."""

import importlib
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import distributions
from pathlib import Path

import torch
from torch import Tensor

from peers.given import Given, Pass, Way, read_dump
from racing.timings import Timing, Timings

TOLERANCE = 1e-4
FLUSH_BYTES = 256 << 20
WARM_UP_PASSES = 2
FEWEST_PASSES = 5
PACKAGES = ("torch", "torch-geometric", "triton", "diffrax", "jax", "torchdiffeq")


def root_mean_square(values: Tensor) -> float:
    return float(values.double().square().mean().sqrt()) if values.numel() else 0.0


def require_agreement(
    given: Given, found: Mapping[str, tuple[Tensor, float]], gradient_tolerance: float
) -> None:
    """`found` has each result's sampled rows and its sum of squares."""
    ours = {
        key.removeprefix("result/"): rows for key, rows in given.dump.items() if key.startswith("result/")
    }
    if not ours or ours.keys() != found.keys():
        raise ValueError(f"gives {sorted(found)}, and tailgrad {sorted(ours)}")
    # A gradient that is zero on paper is all rounding, so it is measured against the others.
    floor = max((root_mean_square(rows) for name, rows in ours.items() if name != "out"), default=0) / 100
    for name, (rows, squares) in found.items():
        if rows.shape != ours[name].shape:
            raise ValueError(f"{name} has the shape {list(rows.shape)}, not {list(ours[name].shape)}")
        tolerance = TOLERANCE if name == "out" else gradient_tolerance
        scale = max(root_mean_square(ours[name]), 0 if name == "out" else floor, 1e-30)
        count = max(rows.numel() * int(given.metadata[f"step/{name}"]), 1)
        error_of_size = abs(squares**0.5 - float(given.dump[f"squares/{name}"]) ** 0.5) / count**0.5
        for error in root_mean_square(rows - ours[name]), error_of_size:
            if not error <= tolerance * scale:
                raise ValueError(f"disagrees on {name} by {error / scale:.1e}")


def summarise(given: Given, name: str, values: Tensor) -> tuple[Tensor, float]:
    values = values.detach()
    step = int(given.metadata.get(f"step/{name}", 1))
    return (values[::step] if step > 1 else values).cpu(), float(values.square().sum(dtype=torch.float64))


@lru_cache(maxsize=1)
def given_for(folder: Path, op: str, device: str) -> Given:
    return Given(folder, op, device)


def ways_of(op: str) -> dict[str, Way]:
    return {way.name: way for way in importlib.import_module(f"peers.{op}").WAYS}


def gradient_tolerance_of(op: str) -> float:
    return getattr(importlib.import_module(f"peers.{op}"), "GRADIENT_TOLERANCE", TOLERANCE)


class Peers:
    def __init__(self, device: str, seconds: float, threads: int) -> None:
        self.device, self.seconds, self.threads = device, seconds, threads
        self.checked: Pass | None = None
        self.capturing = False
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        if device == "cuda":
            # A CUDA graph cannot be recorded on the default stream, nor from tensors whose history is there.
            self.stream = torch.cuda.Stream()
            torch.cuda.set_stream(self.stream)
            self.events = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            torch.autograd.set_multithreading_enabled(False)  # spares each backward pass a hand-over
            self.flush = torch.empty(FLUSH_BYTES // 4, device=device)

    def is_usable(self) -> bool:
        try:
            if self.device == "cuda":
                torch.cuda.synchronize()
        except RuntimeError:
            return False
        return not self.capturing

    def describe(self) -> str:
        installed = {
            each.name.lower().replace("_", "-"): each.version for each in distributions() if each.name
        }
        parts = [f"{name} {installed[name]}" for name in PACKAGES if name in installed]
        if self.device == "cpu":
            return ", ".join([f"PyTorch on {torch.backends.cpu.get_cpu_capability()}", *parts])
        libraries = f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
        return ", ".join([torch.cuda.get_device_name(), libraries, *parts])

    def ways(self, op: str) -> dict[str, bool]:
        """Whether each way compiles, by name."""
        return {name: way.compiles for name, way in ways_of(op).items() if self.device in way.devices}

    def check_rival(self, folder: Path, op: str, rival: str) -> Timings:
        """Returns no timings, as tailgrad_bench takes those."""
        dump, _ = read_dump(folder / f"{rival}.{self.device}.safetensors")
        names = [key.removeprefix("result/") for key in dump if key.startswith("result/")]
        found = {name: (dump[f"result/{name}"], float(dump[f"squares/{name}"])) for name in names}
        require_agreement(given_for(folder, op, self.device), found, gradient_tolerance_of(op))
        return {}

    def check(self, folder: Path, op: str, way: str) -> None:
        """Prepares a way for the calls below, unless its results differ from tailgrad's."""
        self.checked = None
        torch.set_num_threads(self.threads)
        if self.device == "cuda":
            torch.cuda.empty_cache()
        given = given_for(folder, op, self.device)
        work = ways_of(op)[way].prepare(given)
        found = {name: summarise(given, name, values) for name, values in work.results(work.run()).items()}
        require_agreement(given, found, gradient_tolerance_of(op))
        self.checked = work

    def time_launched(self) -> Timings:
        assert self.checked is not None
        run = self.checked.run
        if self.device == "cuda":
            return {"": self.time(run), ".flushed": self.time(run, flushed=True)}
        timing = self.time(run)
        if self.threads > 1:
            torch.set_num_threads(1)
            run()
            if min(self.elapsed_ms(run), self.elapsed_ms(run)) < 1.1 * timing.median_ms:
                timing = min(
                    timing, replace(self.time(run), note="1 thread"), key=lambda each: each.median_ms
                )
        return {"": timing}

    def time_replayed(self) -> Timings:
        assert self.checked is not None
        # A pass that waits for the GPU cannot be recorded, and this finds out without harm.
        torch.cuda.set_sync_debug_mode("error")
        try:
            self.checked.run()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        graph = torch.cuda.CUDAGraph()
        self.capturing = True
        with torch.cuda.graph(graph, stream=self.stream):
            self.checked.run()
        self.capturing = False
        return {
            ".replayed": self.time(graph.replay),
            ".replayed.flushed": self.time(graph.replay, flushed=True),
        }

    def elapsed_ms(self, run: Callable[[], object]) -> float:
        if self.device == "cpu":
            began = time.perf_counter()
            run()
            return (time.perf_counter() - began) * 1000
        start, end = self.events
        torch.cuda.synchronize()
        start.record(self.stream)
        run()
        end.record(self.stream)
        end.synchronize()
        return float(start.elapsed_time(end))

    def time(self, run: Callable[[], object], flushed: bool = False) -> Timing:
        for _ in range(WARM_UP_PASSES):
            self.elapsed_ms(run)
        times: list[float] = []
        deadline = time.perf_counter() + self.seconds
        while len(times) < FEWEST_PASSES or time.perf_counter() < deadline:
            if flushed:
                self.flush.zero_()
            times.append(self.elapsed_ms(run))
        low, median, high = statistics.quantiles(times, method="inclusive")
        return Timing(median, (high - low) / median)
