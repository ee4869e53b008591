from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from peers.given import Given, eager

# From the sources, the targets and the number of nodes to a function that sums over incoming edges.
Aggregator = Callable[[Tensor, Tensor, int], Callable[[Tensor], Tensor]]


def by_scatter(sources: Tensor, targets: Tensor, nodes: int) -> Callable[[Tensor], Tensor]:
    return lambda x: scatter(x.index_select(0, sources), targets, 0, nodes)


def csr_matrix(rows: Tensor, columns: Tensor, nodes: int) -> Tensor:
    ones = torch.ones(len(rows), device=rows.device)
    csr = (
        torch.sparse_coo_tensor(torch.stack([rows, columns]), ones, (nodes, nodes)).coalesce().to_sparse_csr()
    )
    return torch.sparse_csr_tensor(csr.crow_indices().int(), csr.col_indices().int(), csr.values(), csr.shape)


def by_csr(sources: Tensor, targets: Tensor, nodes: int) -> Callable[[Tensor], Tensor]:
    """PyTorch would transpose the matrix in every backward pass, so this keeps the transpose."""
    matrix, transposed = csr_matrix(targets, sources, nodes), csr_matrix(sources, targets, nodes)
    # On the CPU, naming the reduction picks PyTorch's own kernel, which is faster than MKL's.
    multiply = torch.mm if matrix.is_cuda else lambda a, b: torch.sparse.mm(a, b, "sum")

    class Sum(torch.autograd.Function):
        @staticmethod
        def forward(_context: Any, x: Tensor) -> Any:
            return multiply(matrix, x)

        @staticmethod
        def backward(_context: Any, *gradients: Tensor) -> Any:
            return multiply(transposed, gradients[0])

    return partial(Sum.apply)


def forward(aggregator: Aggregator, given: Given) -> Callable[[], Tensor]:
    return partial(aggregator(given["sources"], given["targets"], given.nodes), given["x"])


WAYS = [
    eager("PyG scatter", partial(forward, by_scatter)),
    eager("torch CSR, transpose kept", partial(forward, by_csr)),
]
