"""PERT-GNN in PyTorch and PyG, from tailgrad's weights by their names. It is the peer of a training step, and
tests/twin checks tailgrad's outputs and gradients against it."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding, layer_norm, scaled_dot_product_attention
from torch_geometric.utils import scatter, softmax, to_dense_batch

from peers.paths import Paths

Batch = Mapping[str, Tensor]

LSTM = "history.weight"
DETUNING_UNIT = 0.01
TRUST_UNIT = 10


class PertGnn:
    """Which encoder, graphs and parts it has follows from the weights."""

    def __init__(
        self, weights: Mapping[str, Tensor], service_of_operation: Tensor, heads: int, quantiles: Tensor
    ) -> None:
        self.weights = {
            name: values.detach().clone().requires_grad_() for name, values in weights.items() if name != LSTM
        }
        self.service_of_operation, self.heads, self.quantiles = service_of_operation, heads, quantiles
        self.kinds = [kind for kind in ("span", "pert") if f"{kind}.operation.weight" in weights]
        self.layers = len({name.split(".")[2] for name in weights if ".layers." in name})

        self.paths = Paths(self.weights, service_of_operation) if "paths.by_api" in weights else None

        stacked = weights[LSTM].detach()
        width = stacked.shape[1] // 4
        self.lstm = torch.nn.LSTM(len(stacked) - width - 1, width, batch_first=True).to(stacked.device)
        parts = {
            "weight_hh_l0": stacked[:width].T,
            "weight_ih_l0": stacked[width:-1].T,
            "bias_ih_l0": stacked[-1],
        }
        self.lstm.load_state_dict(parts | {"bias_hh_l0": torch.zeros_like(stacked[-1])})
        self.lstm.get_parameter("bias_hh_l0").requires_grad_(False)
        self.parameters = [*self.weights.values(), *map(self.lstm.get_parameter, parts)]

    def named(self, gradients: Sequence[Tensor]) -> dict[str, Tensor]:
        """The gradients of `parameters`, as tailgrad names and stores them."""
        *others, of_hidden, of_inputs, of_bias = gradients
        stacked = torch.cat([of_hidden.T, of_inputs.T, of_bias[None]])
        return dict(zip(self.weights, others, strict=True)) | {LSTM: stacked}

    def linear(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        return x @ weight if bias is None else torch.addmm(bias, x, weight)

    def norm(self, name: str, x: Tensor) -> Tensor:
        return layer_norm(x, x.shape[1:], self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def edge_layer(self, name: str, x: Tensor, graphs: Batch) -> Tensor:
        """PyG's TransformerConv without its dispatch, and with a logit for each kind of edge."""
        sources, targets = graphs["sources"], graphs["targets"]
        q, k, v = (
            self.linear(f"{name}.attention.{part}", x).view(len(x), self.heads, -1)
            for part in ("query", "key", "value")
        )
        logits = (q.index_select(0, targets) * k.index_select(0, sources)).sum(-1) * q.shape[2] ** -0.5
        logits = logits + self.weights[f"{name}.edge_bias.weight"].index_select(0, graphs["edge_kinds"])
        messages = v.index_select(0, sources) * softmax(logits, targets, num_nodes=len(x)).unsqueeze(-1)
        attended = scatter(messages.flatten(1), targets, 0, len(x))
        return self.norm(f"{name}.norm", attended + self.linear(f"{name}.attention.skip", x)).relu()

    def sat_layer(self, name: str, x: Tensor, graphs: Batch) -> Tensor:
        local, hop = x, 0
        while f"{name}.gnn.{hop}.0.weight" in self.weights:  # Eq. 12
            neighbours = scatter(local[graphs["sources"]], graphs["targets"], 0, len(x))
            local, hop = self.linear(f"{name}.gnn.{hop}.0", local + neighbours).relu(), hop + 1
        structure = scatter(local[graphs["near_sources"]], graphs["near_targets"], 0, len(x))  # Eq. 13

        def padded(part: str, rows: Tensor) -> tuple[Tensor, Tensor]:
            dense, real = to_dense_batch(self.linear(f"{name}.{part}", rows), graphs["graph_of_node"])
            return dense.unflatten(2, (self.heads, -1)).transpose(1, 2), real

        (q, real), (k, _), (v, _) = padded("query", structure), padded("key", structure), padded("value", x)
        attended = scaled_dot_product_attention(q, k, v, real[:, None, None])  # Eq. 14-15
        attended = self.linear(f"{name}.output", attended.transpose(1, 2).flatten(2)[real])
        mixed = self.norm(f"{name}.attention_norm", x + attended)
        hidden = self.linear(f"{name}.feed_forward.0", mixed).relu()  # Eq. 16
        return self.norm(f"{name}.feed_forward_norm", mixed + self.linear(f"{name}.feed_forward.1", hidden))

    def encode(self, kind: str, graphs: Batch, parts: int) -> Tensor:
        """Eq. 6, with the kind's share of Eq. 7 in the graphs' weights."""
        services = embedding(self.service_of_operation, self.weights[f"{kind}.service.weight"])
        names = self.weights[f"{kind}.operation.weight"] + services
        x = names.index_select(0, graphs["operation_of_node"])
        x = x + self.linear(f"{kind}.features", graphs["node_features"])
        for depth in range(self.layers):
            layer = self.edge_layer if "edge_kinds" in graphs else self.sat_layer
            x = layer(f"{kind}.layers.{depth}", x, graphs)
        weights = graphs["graph_weights"]
        pooled = scatter(x, graphs["graph_of_node"], 0, len(weights), "mean")
        return scatter(pooled * weights[:, None], graphs["part_of_graph"], 0, parts)

    def encode_parts(self, batch: Batch) -> Tensor:
        parts = self.weights["api.weight"].index_select(0, batch["api_of_part"])
        for kind in self.kinds:
            graphs = {
                name[len(kind) + 1 :]: values for name, values in batch.items() if name.startswith(kind)
            }
            parts = parts + self.encode(kind, graphs, len(parts))
        return parts

    def predictions_and_loss(self, parts: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        if self.paths is None:
            predictions = self.predict(parts, batch)
            return predictions, self.pinball(predictions, batch["request_targets"]).mean()
        log_targets, freshness, factor, offset = batch["request_for_paths"].split(1, 1)
        shifts, quantiles = self.paths(batch)
        of_paths = quantiles.index_select(0, batch["part_of_request"])
        predictions = self.predict(parts + self.linear("shift", shifts.detach()), batch)
        if "trust" in self.weights:
            share = (TRUST_UNIT * self.weights["trust"]).sigmoid() * freshness
            predictions = torch.lerp(predictions, of_paths.detach() * factor + offset, share)
        losses = self.pinball(predictions, batch["request_targets"]) + freshness * self.pinball(
            of_paths, log_targets
        )
        return predictions, losses.mean()

    def predict(self, parts: Tensor, batch: Batch) -> Tensor:
        """Eq. 9."""
        history = batch["request_history"]
        x = parts.index_select(0, batch["part_of_request"]) + self.lstm(history)[1][0][0]
        if "time.phases" in self.weights:  # Eq. 8
            frequencies = batch["first_frequencies"] + DETUNING_UNIT * self.weights["time.detuning"]
            angles = torch.addcmul(self.weights["time.phases"], batch["request_hours"][:, None], frequencies)
            x = x + self.linear("time.mix", torch.cat([angles[:, :1], angles[:, 1:].sin()], 1))
        if "shortcut.weight" not in self.weights:
            return self.head(x)
        recent = torch.cat([history.flatten(1), batch["request_context"]], 1)
        return self.head(x + self.linear("direct", recent)) + self.linear("shortcut", recent)

    def head(self, x: Tensor) -> Tensor:
        return self.linear("head.1", self.linear("head.0", x).relu())

    def pinball(self, predictions: Tensor, targets: Tensor) -> Tensor:
        """Eq. 10."""
        errors = targets - predictions
        return torch.maximum(self.quantiles * errors, (self.quantiles - 1) * errors)
