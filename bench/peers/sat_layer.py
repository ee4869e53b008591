from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from peers.given import Given, eager
from peers.graph_attention import Attend, graph_by_graph, nested_kernel, padded, size_by_size
from peers.message_passing import Aggregator, by_csr, by_scatter

# Of millions of ReLU inputs, rounding puts a few on the other side of 0, and each changes a row's gradient.
GRADIENT_TOLERANCE = 5e-3


def forward(
    aggregator: Aggregator, attention: Callable[[Given], Attend], given: Given
) -> Callable[[], Tensor]:
    over_edges = aggregator(given["sources"], given["targets"], given.nodes)
    over_neighbourhoods = aggregator(given["near_sources"], given["near_targets"], given.nodes)
    attend = attention(given)

    def linear(name: str, x: Tensor) -> Tensor:
        return torch.addmm(given[f"{name}.bias"], x, given[f"{name}.weight"])

    def norm(name: str, x: Tensor) -> Tensor:
        return layer_norm(x, x.shape[1:], given[f"{name}.weight"], given[f"{name}.bias"])

    def layer() -> Tensor:
        x = local = given["x"]
        for name in "gnn.0.0", "gnn.1.0":
            local = linear(name, local + over_edges(local)).relu_()
        structure = over_neighbourhoods(local)
        q, k, v = (
            structure @ given["query.weight"],
            structure @ given["key.weight"],
            x @ given["value.weight"],
        )
        mixed = norm("attention_norm", x + linear("output", attend(q, k, v)))
        hidden = linear("feed_forward.0", mixed).relu_()
        return norm("feed_forward_norm", mixed + linear("feed_forward.1", hidden))

    return layer


WAYS = [
    eager("PyG scatter, SDPA graph by graph", partial(forward, by_scatter, graph_by_graph), ["cpu"]),
    eager("torch CSR, SDPA graph by graph", partial(forward, by_csr, graph_by_graph), ["cpu"]),
    eager("torch CSR, SDPA size by size", partial(forward, by_csr, size_by_size), ["cpu"]),
    eager("PyG scatter, SDPA padded", partial(forward, by_scatter, padded), ["cuda"]),
    eager("PyG scatter, SDPA's nested kernel", partial(forward, by_scatter, nested_kernel), ["cuda"]),
    eager("torch CSR, SDPA's nested kernel", partial(forward, by_csr, nested_kernel), ["cuda"]),
]
