"""The DAG encoder of nn/pert_gnn/paths.cpp in PyTorch. All nodes of one depth take their step together."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch_geometric.utils import scatter

Batch = Mapping[str, Tensor]


class Levels:
    """The nodes by depth, each with the at most two predecessors that a PERT graph's node has."""

    def __init__(self, sources: Tensor, targets: Tensor, count: int) -> None:
        before: list[list[int]] = [[] for _ in range(count)]
        for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
            before[target].append(source)
        depths: list[int] = []
        for earlier in before:
            depths.append(max((depths[node] + 1 for node in earlier), default=0))
        depth = torch.tensor(depths, device=sources.device)
        self.order = depth.argsort(stable=True)
        self.place = self.order.argsort()
        self.sizes = depth.bincount().tolist()
        pairs = torch.tensor([[*earlier, 0, 0][:2] for earlier in before], device=sources.device)
        self.pairs = self.place[pairs[self.order]].split(self.sizes)
        joins = torch.tensor([len(earlier) > 1 for earlier in before], device=sources.device)
        self.joins = joins[self.order, None].split(self.sizes)

    def finishes(self, durations: Tensor) -> Tensor:
        done, *later = durations[self.order].split(self.sizes)
        for own, pairs, joins in zip(later, self.pairs[1:], self.joins[1:], strict=True):
            first, second = done[pairs].unbind(1)
            done = torch.cat([done, own + torch.where(joins, torch.logaddexp(first, second), first)])
        return done[self.place]


class Paths:
    """For one batch, whose levels it finds on the first call."""

    def __init__(self, weights: Batch, service_of_operation: Tensor) -> None:
        self.weights, self.service_of_operation = weights, service_of_operation
        self.levels: Levels | None = None

    def log_quantiles(self, ends: Tensor, batch: Batch) -> Tensor:
        means, variances = ends.split(1, 1)
        moments = torch.cat([means, variances + means**2], 1) * batch["pert.graph_weights"][:, None]
        log_mean, log_square = (
            scatter(moments, batch["pert.part_of_graph"], 0, len(batch["api_of_part"])).log().split(1, 1)
        )
        log_variance = (log_square - 2 * log_mean).relu() + 1e-4
        return log_mean - log_variance / 2 + log_variance.sqrt() * batch["paths_deviations"]

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each part's shifts and quantiles."""
        features, operations, apis = (
            batch["pert.node_features"],
            batch["pert.operation_of_node"],
            batch["api_of_part"],
        )
        rows = batch["pert.row_of_node"]  # A part's spans of one kind share their features.
        if self.levels is None:
            self.levels = Levels(batch["pert.sources"], batch["pert.targets"], len(rows))
            self.sinks = batch["pert.graph_of_node"].bincount().cumsum(0) - 1
        readings = features[:, 3:]
        corrected = readings.maximum(batch["paths_lowest_corrected"]) * batch["paths_units"]
        own = corrected * self.weights["paths.by_service"][self.service_of_operation[operations]]
        pulls = (readings * batch["paths_first_weights"] + own).sum(1, keepdim=True)
        pulls = pulls * batch["paths_moment_pulls"] + corrected @ self.weights["paths.by_reading"]
        usual = features[:, :2] * (self.weights["paths.by_operation"][operations] / 2).exp()
        times = torch.stack([usual * (5 * (pulls / 5).tanh()).exp(), usual], 1)
        moments = torch.stack([times[..., 0], times[..., 1] ** 2], 2).flatten(1)
        now, usually = (self.levels.finishes(moments[rows])[self.sinks] + 0.01).split(2, 1)
        shifts = self.log_quantiles(now, batch) - self.log_quantiles(usually, batch)
        if "paths.beyond" in self.weights:
            beyond = self.weights["paths.beyond"][self.service_of_operation[operations]]
            spans = (readings[:, ::3].tanh() * beyond * (beyond.abs() + 0.002)).sum(1) * 2 * features[:, 2]
            variants = (
                scatter(spans[rows], batch["pert.graph_of_node"], 0, len(self.sinks))
                * batch["pert.graph_weights"]
            )
            shifts = shifts + scatter(variants, batch["pert.part_of_graph"], 0, len(apis))[:, None]
        shifts = shifts * (self.weights["paths.by_quantile"] / 2 + 1) / batch["paths_spreads"][apis]
        return shifts, (batch["paths_first_quantiles"] + 15 * self.weights["paths.by_api"])[apis] + shifts
