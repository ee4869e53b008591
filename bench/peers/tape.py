from collections.abc import Callable

from torch import Tensor

from peers.given import Given, eager


def chain(given: Given) -> Callable[[], Tensor]:
    def forward() -> Tensor:
        x = y = given["x"]
        for _ in range(500):
            y = y * x + x
        return y

    return forward


WAYS = [eager("PyTorch", chain)]
