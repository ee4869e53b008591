from collections.abc import Callable

from torch import Tensor
from torch_geometric.index import index2ptr
from torch_geometric.utils import softmax

from peers.given import Given, compiled, eager


def by_index(given: Given) -> Callable[[], Tensor]:
    logits, targets, nodes = given["logits"], given["targets"], given.nodes
    return lambda: softmax(logits, targets, num_nodes=nodes)


def by_offsets(given: Given) -> Callable[[], Tensor]:
    logits, offsets = given["logits"], index2ptr(given["targets"], given.nodes)
    return lambda: softmax(logits, ptr=offsets)


WAYS = [eager("PyG", by_index), eager("PyG with ptr", by_offsets), compiled("PyG", by_index)]
