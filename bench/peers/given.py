"""What a peer is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

FORMAT_VERSION = "1"


@dataclass(frozen=True)
class Pass:
    """`run` is timed. `results` names what it returned as tailgrad does, and is not."""

    run: Callable[[], Any]
    results: Callable[[Any], Mapping[str, Tensor]]


@dataclass(frozen=True)
class Way:
    """One way of writing an op."""

    name: str
    prepare: Callable[["Given"], Pass]
    devices: Sequence[str] = ("cpu", "cuda")
    compiles: bool = False


def read_dump(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
        if metadata["format_version"] != FORMAT_VERSION:
            raise ValueError(f"{path} is from another version of tailgrad_bench")
        if "error" in metadata:
            raise RuntimeError(f"tailgrad: {metadata['error']}")
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, metadata


def draw(recipe: Tensor, device: str) -> Tensor:
    """The values of Work::constant: SplitMix64's finaliser, in signed arithmetic that wraps."""
    key, scale, *sizes = recipe.tolist()
    shape = torch.Size(int(size) for size in sizes)
    bits = torch.arange(shape.numel(), device=device) + (int(key) << 32)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= (bits >> shift) & ((1 << (64 - shift)) - 1)
        bits *= factor - (1 << 64)
    # The finaliser's last step changes none of the top 24 bits.
    values: Tensor = (bits >> 40).float() * 2.0**-23 * scale
    return values.view(shape)


class Given:
    """A row's inputs by name, on the device. Those whose gradient tailgrad found require one."""

    def __init__(self, folder: Path, row: str, device: str) -> None:
        graph, settings = read_dump(folder / "graph.safetensors")
        self.dump, self.metadata = read_dump(folder / f"{row}.{device}.safetensors")
        self.device = device
        self.heads = int(settings["heads"])
        self.inputs: dict[str, Tensor] = {}
        for key, stored in (graph | self.dump).items():
            kind, name = key.split("/", 1)
            if kind == "ids":
                self.inputs[name] = stored.to(device).long()
            elif kind in ("drawn", "given"):
                values = draw(stored, device) if kind == "drawn" else stored.to(device, copy=True)
                self.inputs[name] = values.requires_grad_(f"result/{name}" in self.dump)

    def __getitem__(self, name: str) -> Tensor:
        return self.inputs[name]

    @cached_property
    def nodes(self) -> int:
        return int(self["sizes"].sum())

    def differentiate(self, forward: Callable[[], Tensor]) -> Pass:
        """The twin of Work::differentiate."""
        names = [name for name, values in self.inputs.items() if values.requires_grad]
        variables = [self[name] for name in names]
        seed = self["seed"]

        def run() -> tuple[Tensor, ...]:
            out = forward()
            return out, *torch.autograd.grad(out, variables, seed)

        return Pass(run, lambda found: dict(zip(["out", *names], found, strict=True)))


Forward = Callable[[Given], Callable[[], Tensor]]


def eager(name: str, forward: Forward, devices: Sequence[str] = ("cpu", "cuda")) -> Way:
    return Way(name, lambda given: given.differentiate(forward(given)), devices)


def compiled(name: str, forward: Forward) -> Way:
    def prepare(given: Given) -> Pass:
        torch.compiler.reset()
        return given.differentiate(torch.compile(forward(given), dynamic=False))

    return Way(f"{name}, compiled", prepare, compiles=True)
