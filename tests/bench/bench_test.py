import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.apps.browser import CHROMIUM, Page

BENCH = os.environ["TAILGRAD_BENCH"]
PYTHON = os.environ.get("TAILGRAD_PYTHON")
OPS = [
    "message_passing",
    "segment_softmax",
    "edge_attention",
    "graph_attention",
    "sat_layer",
    "lstm",
    "time2vec",
]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


class InScratchFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))


class Benchmark(InScratchFolder):
    def rows(self, pattern, *flags):
        quick = ["--threads=1", "--benchmark_min_time=0.0001", "--benchmark_format=json"]
        done = run(BENCH, f"--benchmark_filter={pattern}", *quick, *flags)
        self.assertEqual(done.returncode, 0, done.stderr)
        return {row["name"]: row for row in json.loads(done.stdout)["benchmarks"]}

    def test_each_op_has_a_row_with_the_counters(self):
        rows = self.rows(f"^({'|'.join(OPS)})/", "--graphs=3", "--spans=5:5", "--width=6", "--heads=2")
        for op in OPS:
            row = rows[f"{op}/cpu"]
            self.assertEqual((row["nodes"], row["edges"], row["pairs"]), (3 * 18, 3 * 21, 3 * 18**2))
            self.assertGreater(row["real_time"], 0)
            on_gpu = rows[f"{op}/cuda/manual_time"]
            self.assertTrue("median_ms" in on_gpu or on_gpu["error_message"].startswith("skipped: "))

    def test_each_rung_of_the_ladder_agrees_with_the_op(self):
        rows = self.rows("^ladder_./cpu", "--graphs=3", "--width=38", "--heads=2")
        self.assertEqual([row["label"] for row in rows.values()][::3], ["scatter", "shipped"])

    def test_an_edge_list_is_read_as_people_save_it(self):
        path = self.folder / "edges.csv"
        path.write_bytes(b"\xef\xbb\xbf# from,to\r\n4,0\r\n\r\n1\t2 0.5\r\n1, 2")
        rows = self.rows("^[a-z]*_attention/cpu", f"--edges={path}")
        self.assertEqual(
            [(name, row["nodes"], row["edges"]) for name, row in rows.items()], [("edge_attention/cpu", 5, 3)]
        )

    def test_bad_input_gets_one_line(self):
        path = self.folder / "edges.txt"
        path.write_text("0 1\n2 1.5\n")
        for flag, status, cause in [
            (f"--edges={path}", 1, f"{path}:2"),
            ("--spans=9:2", 2, "--spans"),
            ("--graphs=0", 2, "--graphs"),
            ("--spans=1000000", 1, "limit"),
        ]:
            done = run(BENCH, flag)
            self.assertEqual((done.returncode, len(done.stderr.splitlines())), (status, 1), done.stderr)
            self.assertIn(cause, done.stderr)


PLANTED_WAYS = """
import os
from peers.given import Way

def changed(change):
    def forward(given):
        right = by_masking(given)
        return lambda: change(right())
    return forward

WAYS[:] = [
    Way("crashing", lambda given: os._exit(1)),
    eager("wrong output", changed(lambda y: y + 1e-3)),
    eager("wrong gradient", changed(lambda y: y + 1e-3 * (y - y.detach()))),
    eager("not a number", changed(lambda y: y * torch.nan)),
    eager("right", by_masking),
]
"""


@unittest.skipUnless(PYTHON, "TAILGRAD_PYTHON does not name a Python that has bench/requirements.txt")
class SlowRace(InScratchFolder):
    def test_only_a_peer_that_agrees_is_timed_and_the_race_goes_on(self):
        bench = shutil.copytree(Path(__file__).parents[2] / "bench", self.folder / "bench")
        with (bench / "peers/time2vec.py").open("a") as peer:
            peer.write(PLANTED_WAYS)
        (bench / "peers/tape.py").write_text("import no_such_package\nWAYS = []\n")
        table = self.folder / "table.md"
        flags = [f"--bench={BENCH}", f"--output={table}", "--threads=1", "--seconds=0.001"]
        report = self.folder / "report.html"
        done = run(
            PYTHON, bench / "race.py", *flags, f"--report={report}", "--ops", "tape", "time2vec", "lstm"
        )
        self.assertEqual(done.returncode, 1, done.stderr)
        rows = {line.split()[1]: line for line in table.read_text().splitlines() if line.startswith("|")}
        self.assertIn("missing: No module named 'no_such_package'", rows["tape"])
        self.assertRegex(rows["lstm"], r"\| [\d.]+x \|")
        self.assertRegex(
            rows["time2vec"],
            r"\| right \| crashing: its process died; wrong output: disagrees on out .*; "
            r"wrong gradient: disagrees on frequencies .*; not a number: disagrees on out",
        )
        if CHROMIUM:
            page = Page(report)
            self.assertEqual((page.errors, page.tags.count("canvas")), ([], 2))


if __name__ == "__main__":
    unittest.main()
