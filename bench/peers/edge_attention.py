from collections.abc import Callable

from torch import Tensor
from torch_geometric.utils import scatter, softmax

from peers.given import Given, compiled, eager


def as_transformer_conv(given: Given) -> Callable[[], Tensor]:
    """The message and the aggregation of PyG's TransformerConv, without its dispatch."""
    q, k, v, sources, targets = (given[name] for name in ("q", "k", "v", "sources", "targets"))
    nodes, width = q.shape
    by_head = (nodes, given.heads, width // given.heads)
    scale = by_head[2] ** -0.5

    def forward() -> Tensor:
        products = q.view(by_head).index_select(0, targets) * k.view(by_head).index_select(0, sources)
        weights = softmax(products.sum(-1) * scale, targets, num_nodes=nodes)
        messages = v.view(by_head).index_select(0, sources) * weights.unsqueeze(-1)
        out: Tensor = scatter(messages.view(-1, width), targets, 0, nodes)
        return out

    return forward


WAYS = [eager("PyG", as_transformer_conv), compiled("PyG", as_transformer_conv)]
