"""What the baselines know of a request when it starts: its API, the hour, recent latency and the metrics."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pyarrow import csv
from safetensors import safe_open

Array: TypeAlias = NDArray[np.float32]

# The windows of tailgrad's own history.
WINDOWS = (256, 64, 16, 4, 1)
READINGS_LAST_US = 300_000_000
# With more measured services than this, a request gets only the readings of those that its API calls.
MOST_SHARED_SERVICES = 100


@dataclass(frozen=True)
class Examples:
    latency_ms: NDArray[np.float64]
    median_ms: NDArray[np.float64]  # of the request's API in training
    request: Array  # [requests, features]
    readings: Array  # [requests, measured services, features], NaN where missing
    calls: list[tuple[int, int]]  # the merged call graph, between measured services

    @property
    def parts(self) -> tuple[slice, slice, slice]:
        count = len(self.latency_ms)
        return slice(count * 3 // 5), slice(count * 3 // 5, count * 4 // 5), slice(count * 4 // 5, count)

    @property
    def targets(self) -> Array:
        return np.log(np.maximum(self.latency_ms, 1e-3) / self.median_ms).astype(np.float32)

    def flat(self) -> Array:
        return np.hstack([self.request, self.readings.reshape(len(self.request), -1)])


def recent(requests: pd.DataFrame, starts: pd.Series) -> Array:
    """At each start, percentiles of the last requests that had finished, and the age of the latest."""
    finished = requests.sort_values("end_us")
    windows = [finished.target.rolling(size, min_periods=1) for size in WINDOWS]
    columns = [window.quantile(level) for window in windows for level in (0.5, 0.95)]
    table = np.vstack([np.full(len(columns) + 1, np.nan), np.column_stack([*columns, finished.end_us])])
    rows = table[np.searchsorted(finished.end_us, starts)]
    rows[:, -1] = np.log1p(starts - rows[:, -1])
    return rows.astype(np.float32)


def calls_by_api(model: Path) -> dict[tuple[str, str], set[tuple[str, str]]]:
    """Who calls whom, from the call trees in a model file."""
    with safe_open(model, "np") as file:
        catalog = json.loads(file.metadata()["catalog"])
    names = [(catalog["services"][service], name) for service, name in catalog["operations"]]
    found: dict[tuple[str, str], set[tuple[str, str]]] = {}
    for tree in catalog["pert_variants"]:
        spans, parents = [names[operation] for operation in tree[0::5]], tree[1::5]
        pairs = {(spans[max(parent, 0)][0], span[0]) for span, parent in zip(spans, parents, strict=True)}
        found.setdefault(spans[0], set()).update(pairs)
    return found


def readings_at(starts: pd.Series, metrics: Path) -> tuple[list[str], Array]:
    """The last sample before each start, and its mean with the eleven before it."""
    files = sorted(metrics.iterdir()) if metrics.is_dir() else [metrics]
    rows = pd.concat(csv.read_csv(file).to_pandas() for file in files)
    times = (
        rows.time
        if rows.time.dtype.kind == "i"
        else (rows.time - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    )
    rows["time"] = (times * 1_000_000).astype("int64")
    services, tables = [], []
    for service, own in rows.sort_values("time").groupby("service"):
        values = own.drop(columns=["time", "service"])
        table = np.hstack([values, values.rolling(12, min_periods=1).mean()]).astype(np.float32)
        last = np.searchsorted(own.time, starts) - 1
        fresh = (last >= 0) & (starts.to_numpy() - own.time.to_numpy()[last] <= READINGS_LAST_US)
        services.append(str(service))
        tables.append(np.where(fresh[:, None], table[last], np.nan))
    return services, np.stack(tables, 1)


def load_examples(scored: Path, metrics: Path | None, model: Path) -> Examples:
    """`scored` is what `tailgrad evaluate --predictions` wrote for all the requests."""
    requests = pd.read_csv(scored, keep_default_na=False)
    requests["api"] = requests.groupby(["service", "operation"]).ngroup()
    requests["end_us"] = requests.start_us + (1000 * requests.latency_ms).round()
    training = requests[: len(requests) * 3 // 5]
    medians = requests.api.map(training.groupby("api").latency_ms.median()).fillna(
        training.latency_ms.median()
    )
    requests["target"] = np.log(requests.latency_ms.clip(lower=1e-3) / medians)

    of_all = recent(requests, requests.start_us)
    of_api = np.empty_like(of_all)
    for _, own in requests.groupby("api"):
        of_api[own.index] = recent(own, own.start_us)
    under_way = np.arange(len(requests)) - np.searchsorted(np.sort(requests.end_us), requests.start_us)
    angle = 2 * np.pi * requests.start_us / 86_400e6
    hours = [np.sin(angle), np.cos(angle)] if np.ptp(angle) > 4 * np.pi else []
    request = np.column_stack([pd.get_dummies(requests.api), of_api, of_all, under_way, *hours]).astype(
        np.float32
    )

    services, readings = (
        readings_at(requests.start_us, metrics)
        if metrics
        else ([], np.empty((len(requests), 0, 0), np.float32))
    )
    calls = calls_by_api(model)
    if len(services) > MOST_SHARED_SERVICES:
        for api, own in requests.groupby(["service", "operation"]):
            called = {callee for _, callee in calls.get(api, ())}
            readings[np.ix_(own.index, [service not in called for service in services])] = np.nan
    place = {service: number for number, service in enumerate(services)}
    edges = {
        (place[a], place[b]) for a, b in set().union(*calls.values()) if a != b and a in place and b in place
    }
    return Examples(requests.latency_ms.to_numpy(), medians.to_numpy(), request, readings, sorted(edges))
