"""`tailgrad fetch` against a mock, and against a real Jaeger and Prometheus. Everything is on loopback."""

import contextlib
import http.server
import json
import os
import shutil
import socket
import struct
import subprocess
import tempfile
import threading
import time
import unittest
import urllib.parse
import urllib.request
from pathlib import Path

TOKEN = "s3cret-t0ken"
NOW = int(time.time())
os.environ["no_proxy"] = "127.0.0.1"


class WithFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out"

    def tailgrad(self, *arguments, status=0):
        command = [os.environ["TAILGRAD_PROGRAM"], *map(str, arguments), "--json"]
        environment = os.environ | {"TAILGRAD_JAEGER_TOKEN": TOKEN}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=50)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn(TOKEN, done.stdout + done.stderr)
        return done.stderr if status else json.loads(done.stdout)


class Handler(http.server.BaseHTTPRequestHandler):
    """Has 200 traces, and gives at most 30 whatever it is asked. `faults` spoils replies in turn."""

    def do_GET(self):
        url = urllib.parse.urlparse(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        self.server.seen.append((url.path, query, self.headers["Authorization"]))
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = json.dumps(self.reply(url.path, query)).encode()
        if fault == "slow":
            time.sleep(0.5)
            return
        if isinstance(fault, int):
            body = f"no, {self.headers['Authorization']}".encode()
        body = {"empty": b"", "half": body[:9], "none": b'{"data":null}'}.get(fault, body)
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(body) + (fault == "cut")))
        self.end_headers()
        self.wfile.write(body)

    def reply(self, path, query):
        if path == "/api/services":
            return {"data": ["shop", "stock"]}
        if path == "/api/traces":
            starts = [(NOW - 10 * n) * 10**6 for n in range(1, 201)]
            found = [start for start in starts if int(query["start"]) <= start <= int(query["end"])]
            span = {"spanID": "1", "duration": 5, "process": {"serviceName": "shop"}}
            return {"data": [{"traceID": str(t), "spans": [span | {"startTime": t}]} for t in found[:30]]}
        series = {"metric": {"service": "shop"}, "values": [[float(query["start"]), "1"]]}
        return {"status": "success", "data": {"resultType": "matrix", "result": [series]}}

    def log_message(self, *_):
        pass


class Mock(WithFolder):
    def serve(self, *faults):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.faults, server.seen = list(faults), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server

    def expect_every_trace_once(self):
        found = self.tailgrad("inspect", self.out)
        self.assertEqual((found["traces"], found["repaired"]), (200, {}))

    def test_passing_faults_and_a_hidden_limit_lose_nothing(self):
        jaeger = self.serve(429, None, 500, None, "cut", None, "empty", None, "half")
        prometheus = self.serve(503)
        self.tailgrad("fetch", "--jaeger", jaeger.url, "--prometheus", prometheus.url, "-o", self.out)
        self.expect_every_trace_once()
        self.assertEqual({token for *_, token in jaeger.seen}, {f"Bearer {TOKEN}"})
        self.assertEqual({token for *_, token in prometheus.seen}, {None})
        self.assertFalse([p for p in self.out.rglob("*") if p.is_file() and TOKEN in p.read_text()])
        self.assertIn(
            "already holds", self.tailgrad("fetch", "--jaeger", jaeger.url, "-o", self.out, status=1)
        )

    def test_lasting_faults_name_their_cause(self):
        for faults, cause in [
            ([401], "HTTP 401: it refused the token"),
            ([302], "HTTP 302: it redirects"),
            ([500, 500], "HTTP 500: no, Bearer ***"),
            ([500, "empty"], "the reply is empty"),
            ([500, "slow"], "Timeout"),
            (["none"], "has no traces from"),
        ]:
            server = self.serve(*faults)
            flags = ["--retries", 1, "--timeout", 0.3 if "slow" in faults else 9, "-o", self.out]
            self.assertIn(cause, self.tailgrad("fetch", "--jaeger", server.url, *flags, status=1))
            self.assertEqual(len(server.seen), len(faults))
            self.assertFalse((self.out / "traces").exists())

    def test_a_second_run_goes_on_where_the_first_stopped(self):
        server = self.serve(*[None] * 12, 401)
        self.tailgrad("fetch", "--jaeger", server.url, "-o", self.out, status=1)
        first, failed = server.seen[1][1], server.seen[12][1]
        self.assertNotEqual(first["start"], failed["start"])
        self.assertTrue(self.tailgrad("fetch", "--jaeger", server.url, "-o", self.out)["resumed"])
        self.assertEqual(
            (server.seen[14][1]["start"], server.seen[14][1]["end"]), (failed["start"], first["end"])
        )
        self.expect_every_trace_once()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def remote_write(labels, samples):
    """One series in Protocol Buffers, as one literal of Snappy."""
    series = b"".join(
        field(1, field(1, k.encode()) + field(2, v.encode())) for k, v in sorted(labels.items())
    )
    series += b"".join(
        field(2, b"\x09" + struct.pack("<d", v) + b"\x10" + varint(1000 * t)) for t, v in samples
    )
    message = field(1, series)
    return varint(len(message)) + b"\xfc" + struct.pack("<I", len(message) - 1) + message


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def request(url, body=None):
    with urllib.request.urlopen(
        urllib.request.Request(url, body, {"Content-Type": "application/json"}), timeout=9
    ) as reply:
        return reply.read()


class RealServers(WithFolder):
    def start(self, program, *flags):
        path = shutil.which(program, path=os.environ.get("TAILGRAD_SERVERS"))
        if path is None:
            self.skipTest(f"{program} is neither in TAILGRAD_SERVERS nor on the PATH")
        environment = os.environ | {"JAEGER_DISABLED": "true"}
        server = subprocess.Popen([path, *flags], cwd=self.folder, env=environment, stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)

    def wait_for(self, condition):
        for _ in range(200):
            with contextlib.suppress(OSError):
                if condition():
                    return
            time.sleep(0.1)
        self.fail("a server did not answer")

    def test_fetch_then_train_misses_nothing(self):
        names = ["query.http-server.", "query.grpc-server.", "collector.zipkin.", "collector.grpc-server."]
        names += ["collector.http-server.", "admin.http.", "http-server."]
        names += [
            f"processor.{name}.server-" for name in ["jaeger-binary", "jaeger-compact", "zipkin-compact"]
        ]
        at = {name: free_address() for name in names}
        self.start(
            "jaeger-all-in-one",
            *[f"--{name}host-port={address}" for name, address in at.items()],
            f"--reporter.grpc.host-port={at['collector.grpc-server.']}",
        )
        address = free_address()
        (self.folder / "prometheus.yml").write_text("")
        self.start("prometheus", f"--web.listen-address={address}", "--web.enable-remote-write-receiver")
        jaeger, prometheus = f"http://{at['query.http-server.']}", f"http://{address}"
        self.wait_for(lambda: request(f"{jaeger}/api/services") and request(f"{prometheus}/-/ready"))

        spans = []
        for n in range(1, 401):
            start = (NOW - 3000 + 7 * n) * 10**6
            for number, service in enumerate(["shop", "stock"], 1):
                span = {
                    "traceId": f"{n:032x}",
                    "id": f"{number:016x}",
                    "name": "get",
                    "timestamp": start + number,
                }
                span |= {"duration": 9000 // number + n % 50, "localEndpoint": {"serviceName": service}}
                spans.append(span | ({"parentId": f"{1:016x}"} if number == 2 else {}))
        request(f"http://{at['collector.zipkin.']}/api/v2/spans", json.dumps(spans).encode())
        times = range(NOW - 3300, NOW, 15)
        for service in ["shop", "stock"]:
            for container in [{"container": "app"}, {}]:  # The second is the pod's total.
                labels = {"pod": f"{service}-5b67c48447-mv5hb", "id": "/kubepods"} | container
                for name, values in [
                    ("container_cpu_usage_seconds_total", [(t, (t - times[0]) / 4) for t in times]),
                    ("container_memory_working_set_bytes", [(t, 512) for t in times]),
                ]:
                    request(f"{prometheus}/api/v1/write", remote_write(labels | {"__name__": name}, values))
        listed = f"{jaeger}/api/traces?service=stock&limit=999&start=1"
        self.wait_for(lambda: sum(len(t["spans"]) for t in json.loads(request(listed))["data"]) == 800)

        # An hour at this step is more points than Prometheus gives at once.
        servers = ["--jaeger", jaeger, "--prometheus", prometheus]
        self.tailgrad("fetch", *servers, "--since", "1h", "--limit", 50, "--step", "250ms", "-o", self.out)
        inputs = [self.out / "traces", "--metrics", self.out / "metrics"]
        found = self.tailgrad("inspect", *inputs)
        self.assertEqual(
            [found[key] for key in ["traces", "spans", "dropped", "repaired"]], [400, 800, {}, {}]
        )
        self.assertEqual(
            [
                (m["service"], m["feature"], m["coverage"], round(m["mean"], 1 if m["mean"] > 1 else 2))
                for m in found["metrics"]
            ],
            [(s, f, 1, mean) for s in ["shop", "stock"] for f, mean in [("cpu", 0.25), ("memory", 512)]],
        )
        for series in self.tailgrad("inspect", *inputs[1:])["metrics"]:
            self.assertEqual(series["readings"], 1 + (series["last_us"] - series["first_us"]) // 250_000)
        self.assertIn("scores", self.tailgrad("train", *inputs, "--epochs", 1, "-o", self.folder / "model"))


if __name__ == "__main__":
    unittest.main(verbosity=2)
