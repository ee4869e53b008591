from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot
from torch_geometric.nn import GCNConv

NODES, LABELLED, CLASSES, FEATURES = 2000, 200, 4, 16


def draw_edges() -> Tensor:
    sources, targets = torch.randint(NODES, (2, 5 * NODES))
    within = targets + sources % CLASSES - targets % CLASSES
    edges = torch.stack([sources, torch.where(torch.rand(len(targets)) < 0.8, within, targets)])
    return torch.cat([edges, edges.flip(0)], 1)


def prepare(as_matrix: bool) -> Callable[[], float]:
    torch.manual_seed(1)
    classes = torch.arange(NODES) % CLASSES
    graph = draw_edges()
    if as_matrix:
        graph = torch.sparse_coo_tensor(graph, torch.ones(graph.shape[1])).coalesce().to_sparse_csr()
    features = torch.randn(NODES, FEATURES) + one_hot(classes, FEATURES)

    def train() -> float:
        first, second = GCNConv(FEATURES, 32, cached=True), GCNConv(32, CLASSES, cached=True)
        adam = torch.optim.Adam([*first.parameters(), *second.parameters()], 0.01, fused=True)
        for _ in range(61):
            logits = second(first(features, graph).relu(), graph)
            cross_entropy(logits[:LABELLED], classes[:LABELLED]).backward()
            adam.step()
            adam.zero_grad()
        return 100 * float((logits.argmax(1) == classes)[LABELLED:].float().mean())

    return train


TWINS = {"PyG, edge list": partial(prepare, False), "PyG, CSR": partial(prepare, True)}
