from collections.abc import Callable

import torch
from torch import Tensor

from peers.given import Given, compiled, eager


def by_masking(given: Given) -> Callable[[], Tensor]:
    times, frequencies, phases = given["times"][:, None], given["frequencies"], given["phases"]
    is_linear = torch.arange(len(phases), device=given.device) == 0

    def forward() -> Tensor:
        angles = torch.addcmul(phases, times, frequencies)
        return torch.where(is_linear, angles, angles.sin())

    return forward


def by_joining(given: Given) -> Callable[[], Tensor]:
    times, frequencies, phases = given["times"][:, None], given["frequencies"], given["phases"]

    def forward() -> Tensor:
        linear = torch.addmm(phases[:1], times, frequencies[None, :1])
        return torch.cat([linear, torch.addmm(phases[1:], times, frequencies[None, 1:]).sin()], 1)

    return forward


WAYS = [eager("torch.where", by_masking), eager("torch.cat", by_joining), compiled("torch.where", by_masking)]
