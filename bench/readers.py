"""Shows that each reader's time and memory grow with its input, and that extreme traces end quickly."""

import argparse
import functools
import gzip
import hashlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

START_US = 1_700_000_000_000_000
SPANS_IN_A_TRACE = 10
SERIES = 100
MOST_GROWTH = 12
MEMORY_CAP = 2 << 30
MOST_SECONDS = 10


class Span(NamedTuple):
    trace: int
    id: int
    parent: int
    service: str
    start_us: int
    duration_us: int


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    error: str


def trace_of(trace: int, size: int, parent_of: Callable[[int], int]) -> list[Span]:
    start = START_US + trace * 1000
    return [
        Span(trace, n, parent_of(n), f"s{(n + trace) % 7}", start + n * 1000, (size - n + 1) * 2000)
        for n in range(1, size + 1)
    ]


def traces(spans: int) -> Iterator[list[Span]]:
    return (trace_of(t + 1, SPANS_IN_A_TRACE, lambda n: n // 2) for t in range(spans // SPANS_IN_A_TRACE))


def listed(before: str, items: Iterable[object], after: str) -> Iterator[str]:
    yield before
    for index, item in enumerate(items):
        yield "," * (index > 0) + json.dumps(item, separators=(",", ":"))
    yield after


def jaeger(source: Iterable[list[Span]]) -> Iterator[str]:
    def span(s: Span) -> object:
        ids = {"traceID": f"{s.trace:x}", "spanID": f"{s.id:x}"}
        parents = [{"refType": "CHILD_OF", **ids, "spanID": f"{s.parent:x}"}] * (s.parent > 0)
        times = {"startTime": s.start_us, "duration": s.duration_us}
        return {**ids, "operationName": "get", "references": parents, **times, "processID": s.service}

    def trace(spans: list[Span]) -> object:
        processes = {s.service: {"serviceName": s.service} for s in spans}
        return {"traceID": f"{spans[0].trace:x}", "spans": list(map(span, spans)), "processes": processes}

    return listed('{"data":[', map(trace, source), "]}")


def otlp(source: Iterable[list[Span]]) -> Iterator[str]:
    def batch(s: Span) -> object:
        span = {
            "traceId": f"{s.trace:032x}",
            "spanId": f"{s.id:016x}",
            "parentSpanId": f"{s.parent:016x}" if s.parent else "",
            "name": "get",
            "startTimeUnixNano": f"{s.start_us}000",
            "endTimeUnixNano": f"{s.start_us + s.duration_us}000",
        }
        service = {"key": "service.name", "value": {"stringValue": s.service}}
        return {"resource": {"attributes": [service]}, "scopeSpans": [{"spans": [span]}]}

    return listed('{"resourceSpans":[', (batch(s) for spans in source for s in spans), "]}")


def zipkin(source: Iterable[list[Span]]) -> Iterator[str]:
    def span(s: Span) -> object:
        ids = {"traceId": f"{s.trace:016x}", "id": f"{s.id:016x}"}
        parent = {"parentId": f"{s.parent:016x}"} if s.parent else {}
        times = {"timestamp": s.start_us, "duration": s.duration_us}
        return {**ids, **parent, "name": "get", **times, "localEndpoint": {"serviceName": s.service}}

    return listed("[", (span(s) for spans in source for s in spans), "]")


def span_csv(source: Iterable[list[Span]]) -> Iterator[str]:
    yield "trace_id,span_id,parent_id,service,operation,start_us,duration_us\n"
    for spans in source:
        for s in spans:
            yield f"{s.trace},{s.id},{s.parent or ''},{s.service},get,{s.start_us},{s.duration_us}\n"


def alibaba(source: Iterable[list[Span]]) -> Iterator[str]:
    yield "traceid,timestamp,rpcid,um,rpctype,dm,interface,rt\n"
    for spans in source:
        calls = {0: ("", "(?)")}
        for s in spans:
            above, caller = calls[s.parent]
            call = f"{above}.{s.id}" if above else "0"
            calls[s.id] = (call, s.service)
            start_ms, duration_ms = (s.start_us - START_US) // 1000, s.duration_us // 1000
            yield f"t{s.trace},{start_ms},{call},{caller},rpc,{s.service},get,{duration_ms}\n"


def alibaba_2021(spans: int) -> Iterator[str]:
    """With names as long as the hashes of that release."""
    hashed = functools.cache(lambda name: hashlib.sha256(name.encode()).hexdigest())
    rows = alibaba(traces(spans))
    yield next(rows)
    for row in rows:
        trace, start, call, caller, kind, callee, interface, duration = row.split(",")
        caller = caller if caller == "(?)" else hashed(caller)
        yield ",".join(
            [hashed(trace)[:30], start, call, caller, kind, *map(hashed, (callee, interface)), duration]
        )


def envoy(spans: int) -> Iterator[str]:
    for n in range(spans):
        start = time.strftime("%FT%T", time.gmtime(START_US // 10**6 + n // 100)) + f".{n % 100:02}0Z"
        pods = {"upstream_cluster": "inbound|80||", "upstream_pod_ip": "10.0.0.1", "method_call": "/get"}
        yield json.dumps({"timestamp": start, "duration": 5, "req_id": f"r{n}", **pods}) + "\n"


def times(readings: int) -> range:
    return range(START_US // 10**6, START_US // 10**6 + 15 * (readings // SERIES), 15)


def prometheus(readings: int) -> Iterator[str]:
    series = (
        {
            "metric": {"__name__": "cpu", "service": f"s{s}"},
            "values": [[t, f"0.{t % 97}"] for t in times(readings)],
        }
        for s in range(SERIES)
    )
    return listed('{"status":"success","data":{"resultType":"matrix","result":[', series, "]}}")


def metric_csv(readings: int) -> Iterator[str]:
    yield "time,service,cpu\n"
    yield from (f"{t},s{s},0.{t % 97}\n" for t in times(readings) for s in range(SERIES))


def grafana(readings: int) -> Iterator[str]:
    yield "Time," + ",".join(f"s{s}" for s in range(SERIES)) + "\n"
    yield from (f"{t}000" + f",0.{t % 97}" * SERIES + "\n" for t in times(readings))


# Each format's flags for `inspect`, its text for a number of spans or readings, and a parser to race.
FORMATS: dict[str, tuple[list[str], Callable[[int], Iterator[str]], str]] = {
    "Jaeger": ([], lambda spans: jaeger(traces(spans)), "orjson"),
    "OTLP": ([], lambda spans: otlp(traces(spans)), "orjson"),
    "Zipkin": ([], lambda spans: zipkin(traces(spans)), "orjson"),
    "span CSV": ([], lambda spans: span_csv(traces(spans)), "pyarrow"),
    "Alibaba 2021": ([], alibaba_2021, "pyarrow"),
    "Alibaba, tiny": ([], lambda spans: alibaba(traces(spans)), "pyarrow"),
    "Envoy": ([], envoy, "orjson, by line"),
    "Prometheus": (["--metrics"], prometheus, "orjson"),
    "metric CSV": (["--metrics"], metric_csv, "pyarrow"),
    "Grafana": (["--metrics"], grafana, "pyarrow"),
}


def write(path: Path, text: Iterable[str]) -> Path:
    with path.open("w") as file:
        file.writelines(text)
    return path


def inspect(tailgrad: Path, arguments: list[str]) -> Cost:
    """A child's peak memory starts at its parent's, so GNU time, which is small, starts the command."""
    began = time.perf_counter()
    run = subprocess.run(
        ["time", "--quiet", "--format=%M", tailgrad, "inspect", *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
    )
    *messages, kilobytes = run.stderr.splitlines()
    error = " ".join(messages) or f"status {run.returncode}"
    return Cost(time.perf_counter() - began, int(kilobytes) / 1000, error if run.returncode else "")


def check_growth(tailgrad: Path, folder: Path, size: int) -> bool:
    passed = True
    print(f"{size:,} spans or readings, and ten times as many (best of five)")
    for name, (flags, text, _) in FORMATS.items():
        costs = []
        for count in (size, 10 * size):
            path = write(folder / "cpu.txt", text(count))
            os.sync()
            costs.append(min(inspect(tailgrad, [*flags, str(path)]) for _ in range(5)))
        small, large = costs
        slower, bigger = large.seconds / small.seconds, large.megabytes / small.megabytes
        passed &= max(slower, bigger) <= MOST_GROWTH and not large.error
        timing = f"{1000 * small.seconds:6.0f} ms x {slower:4.1f}"
        print(f"  {name:14}{timing}{small.megabytes:7.0f} MB x {bigger:4.1f}", large.error)
    return passed


def check_extremes(tailgrad: Path, folder: Path) -> bool:
    def check(name: str, path: Path, expected_error: str = "") -> bool:
        cost = inspect(tailgrad, [str(path)])
        print(f"  {name:24}{1000 * cost.seconds:6.0f} ms{cost.megabytes:7.0f} MB", cost.error)
        return cost.seconds < MOST_SECONDS and (
            expected_error in cost.error if expected_error else not cost.error
        )

    print("Extreme input")
    shapes = {
        "deep": trace_of(1, 100_000, lambda n: n - 1),
        "wide": trace_of(1, 100_001, lambda n: int(n > 1)),
    }
    outcomes = [
        check(f"100,000 {shape}, {writer.__name__}", write(folder / "trace.txt", writer([spans])))
        for shape, spans in shapes.items()
        for writer in (jaeger, otlp, zipkin, span_csv)
    ]
    # gzip joins members end to end, so this is 100 GiB of empty rows.
    header, filler = (gzip.compress(text) for text in ("".join(span_csv([])).encode(), b"\n" * (100 << 20)))
    bomb = folder / "bomb.gz"
    bomb.write_bytes(gzip.compress(header + filler * 1024))
    return check("an archive without end", bomb, "unpacks") and all(outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tailgrad", type=Path, default=Path(__file__).parents[1] / "build/bin/tailgrad")
    parser.add_argument("--size", type=int, default=300_000, help="spans or readings in the smaller input")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        grows_evenly = check_growth(flags.tailgrad, Path(folder), flags.size)
        return 0 if check_extremes(flags.tailgrad, Path(folder)) and grows_evenly else 1


if __name__ == "__main__":
    sys.exit(main())
