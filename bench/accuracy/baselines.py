"""The other models of the paper's Table 3. Each gives candidates for the log of latency over the API's
median, as [requests, levels], and the one that does best on the validation part counts."""

import copy
from collections.abc import Callable, Iterator

import lightgbm
import numpy as np
import pandas as pd
import torch
from features import MOST_SHARED_SERVICES, Array, Examples
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from torch import Tensor, nn

LEVELS = (0.5, 0.95)


def standardised(values: Array, training: slice) -> Array:
    """A missing value becomes the mean."""
    frame = pd.DataFrame(values.reshape(len(values), -1))
    scaled = (frame - frame[training].mean()) / (frame[training].std() + 1e-6)
    return np.arcsinh(scaled.fillna(0).to_numpy(np.float32)).reshape(values.shape)


def packed(values: Array) -> Array | sparse.csr_matrix:
    """Trees skip the zeros of a sparse matrix, which is much faster where most services are not called."""
    return (
        sparse.csr_matrix(np.nan_to_num(values)) if np.isnan(values).mean() > 0.5 else np.nan_to_num(values)
    )


def boosting(examples: Examples, seed: int) -> Iterator[Array]:
    training, validation, _ = examples.parts
    y = examples.targets
    for x in [packed(examples.flat()), *([examples.request] if examples.readings.size else [])]:
        columns = []
        for level in LEVELS:
            settings = {
                "objective": "quantile",
                "alpha": level,
                "learning_rate": 0.05,
                "min_data_in_leaf": 40,
                "feature_fraction": 0.7,
                "seed": seed,
                "num_threads": 1,
                "verbose": -1,
            }
            # With these weights, the loss is close to the pinball loss in milliseconds.
            learned, watched = (
                lightgbm.Dataset(x[part], y[part], weight=examples.median_ms[part])
                for part in (training, validation)
            )
            model = lightgbm.train(
                settings, learned, 1000, [watched], callbacks=[lightgbm.early_stopping(30, verbose=False)]
            )
            columns.append(model.predict(x, num_threads=1))
        yield np.column_stack(columns)


def trees(count: int, examples: Examples, seed: int) -> Iterator[Array]:
    """Each tree answers with the quantiles of the training requests in its leaf."""
    training = examples.parts[0]
    x, y = packed(examples.flat()), examples.targets
    for leaf in (40, 160):
        forest = RandomForestRegressor(
            count,
            min_samples_leaf=leaf,
            max_features=1.0 if count == 1 else 0.3,
            bootstrap=count > 1,
            random_state=seed,
        )
        leaves = forest.fit(x[training], y[training]).apply(x).T
        by_leaf = [
            pd.Series(y[training]).groupby(tree[training]).quantile(np.array(LEVELS)).unstack()
            for tree in leaves
        ]
        yield np.mean([table.loc[tree] for table, tree in zip(by_leaf, leaves, strict=True)], 0)


def perceptron(*widths: int) -> nn.Sequential:
    layers = [
        module for pair in zip(widths, widths[1:], strict=False) for module in (nn.Linear(*pair), nn.ReLU())
    ]
    return nn.Sequential(*layers[:-1])


class Flat(nn.Module):
    def __init__(self, examples: Examples, *hidden: int) -> None:
        super().__init__()
        self.layers = perceptron(examples.request.shape[1] + examples.readings[0].size, *hidden, len(LEVELS))

    def forward(self, request: Tensor, readings: Tensor) -> Tensor:
        return self.layers(torch.cat([request, readings.flatten(1)], 1))


class Graf(nn.Module):
    """After GRAF: two rounds of messages on the merged call graph, and a perceptron on all its nodes."""

    def __init__(self, examples: Examples, width: int = 8) -> None:
        super().__init__()
        _, services, features = examples.readings.shape
        self.callers, self.callees = torch.tensor(examples.calls, dtype=torch.long).reshape(-1, 2).T
        self.start = nn.Linear(features, width)
        self.rounds = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(2))
        self.head = perceptron(examples.request.shape[1] + services * width, 64, len(LEVELS))

    def forward(self, request: Tensor, readings: Tensor) -> Tensor:
        nodes = self.start(readings).relu()
        for update in self.rounds:
            messages = torch.zeros_like(nodes).index_add(1, self.callees, nodes[:, self.callers])
            nodes = update(torch.cat([nodes, messages], 2)).relu()
        return self.head(torch.cat([request, nodes.flatten(1)], 1))


def network(make: Callable[[Examples], nn.Module], examples: Examples, seed: int) -> Iterator[Array]:
    training, validation, _ = examples.parts
    request, readings = (
        torch.tensor(standardised(x, training)) for x in (examples.request, examples.readings)
    )
    y, levels = torch.tensor(examples.targets)[:, None], torch.tensor(LEVELS)

    def loss(model: nn.Module, rows: Tensor | slice) -> Tensor:
        errors = y[rows] - model(request[rows], readings[rows])
        return torch.maximum(levels * errors, (levels - 1) * errors).mean()

    for rate in (3e-3, 3e-4):
        torch.manual_seed(seed)
        model = make(examples)
        adam = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.1)
        best, lowest, best_epoch = model, np.inf, 0
        for epoch in range(60):
            for rows in torch.randperm(training.stop).split(128):
                adam.zero_grad()
                loss(model, rows).backward()
                adam.step()
            with torch.no_grad():
                if (now := float(loss(model, validation))) < lowest:
                    best, lowest, best_epoch = copy.deepcopy(model), now, epoch
            if epoch - best_epoch >= 5:
                break
        with torch.no_grad():
            outputs = torch.cat(
                [best(*part) for part in zip(request.split(2048), readings.split(2048), strict=True)]
            )
        yield outputs.numpy()


def graf(examples: Examples, seed: int) -> Iterator[Array]:
    """Every request pays for every service, so it is left out where there are many."""
    if 0 < examples.readings.shape[1] <= MOST_SHARED_SERVICES:
        yield from network(Graf, examples, seed)


BASELINES: dict[str, Callable[[Examples, int], Iterator[Array]]] = {
    "linear": lambda examples, seed: network(Flat, examples, seed),
    "decision tree": lambda examples, seed: trees(1, examples, seed),
    "random forest": lambda examples, seed: trees(30, examples, seed),
    "LightGBM": boosting,
    "MLP": lambda examples, seed: network(lambda given: Flat(given, 64, 64), examples, seed),
    "GRAF": graf,
}


def pinball(predicted_ms: Array, latency_ms: Array, level: float) -> float:
    errors = latency_ms - predicted_ms
    return float(np.maximum(level * errors, (level - 1) * errors).mean())


def score(name: str, examples: Examples, seed: int) -> list[float]:
    """The test part's pinball loss in ms at each level, or none if the model does not apply."""
    torch.set_num_threads(1)
    training, validation, test = examples.parts
    seen = examples.targets[training]  # Past these, a linear model's exponential would run away.
    candidates = [
        np.exp(logs.clip(seen.min(), seen.max())) * examples.median_ms[:, None]
        for logs in BASELINES[name](examples, seed)
    ]

    def losses(part: slice, column: int) -> list[float]:
        return [pinball(ms[part, column], examples.latency_ms[part], LEVELS[column]) for ms in candidates]

    return [
        losses(test, column)[np.argmin(losses(validation, column))]
        for column in range(len(LEVELS))
        if candidates
    ]
