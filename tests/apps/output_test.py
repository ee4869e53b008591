"""Reports in a real browser, exports through their real readers, and the command line's comforts."""

import csv
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

HOSTILE = ["</script><img src=x onerror=f()>", 'a "b" \\N &amp; \\', "two\nlines"]


class WithTraces(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.traces, self.metrics, self.model = (self.folder / name for name in ("t.csv", "m.csv", "model"))
        self.write_traces(self.traces, 2)
        readings = [
            (1_700_000_000 + second, name, second % 70 / 100)
            for second in range(0, 300, 10)
            for name in HOSTILE
        ]
        with self.metrics.open("w", newline="") as file:
            csv.writer(file).writerows([("time", "service", "cpu"), *readings])

    def write_traces(self, path, every):
        """The first and the third service each call the second, which has two versions."""
        rows = [
            ("trace_id", "span_id", "parent_id", "service", "operation", "start_us", "duration_us", "version")
        ]
        for trace in range(1, 301):
            start, length = 1_700_000_000_000_000 + trace * 999_983, 5000 + trace * 7919 % 3000
            root = HOSTILE[0 if trace % 3 else 2]
            rows.append((trace, 1, "", root, root, start, length + 2000, ""))
            rows.append(
                (trace, 2, 1, HOSTILE[1], "get", start + 1000, length, HOSTILE[0] if trace % every else "v2")
            )
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)

    def tailgrad(self, *arguments, status=0):
        command = [os.environ["TAILGRAD_PROGRAM"], *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout if status == 0 else done.stderr

    def train(self, *flags):
        return self.tailgrad(
            "train", self.traces, "--metrics", self.metrics, "-o", self.model, "--epochs=1", *flags
        )


class Exports(WithTraces):
    def test_prometheus_labels_keep_every_name(self):
        self.train()
        lines = self.tailgrad("predict", self.model, "--format=prometheus").splitlines()[2:]
        text = r'("(?:[^"\\]|\\["\\n])*")'
        labels = rf'service={text},operation={text},quantile="([\d.]+)"'
        pattern = rf"tailgrad_predicted_latency_seconds{{{labels}}} (\S+)"
        samples = [re.fullmatch(pattern, line).groups() for line in lines]
        apis = json.loads(self.tailgrad("predict", self.model, "--json"))["apis"]
        self.assertEqual([json.loads(sample[0]) for sample in samples[::3]], [api["service"] for api in apis])
        self.assertAlmostEqual(1000 * float(samples[1][3]), apis[0]["p95_ms"], places=3)

    def test_graphviz_shows_every_name_as_it_is(self):
        if not shutil.which("dot"):
            self.skipTest("Graphviz is not installed")
        for kind, nodes in (("span", 2), ("pert", 6)):
            graphs = self.tailgrad("inspect", self.traces, "--dot", kind)
            drawn = subprocess.run(["dot", "-Tsvg"], input=graphs, capture_output=True, text=True, check=True)
            pictures = [
                ElementTree.fromstring("<svg" + part.split("<?xml")[0])
                for part in drawn.stdout.split("<svg")[1:]
            ]
            texts = {text.text for picture in pictures for text in picture.iterfind(".//{*}text")}
            self.assertLessEqual({*HOSTILE[:2], "two", "lines"}, texts)
            self.assertEqual(
                [len(picture.findall(".//{*}g[@class='node']")) for picture in pictures], [nodes] * 2
            )

    def test_what_if_gives_both_sides_its_reasons_and_what_is_outside_the_data(self):
        self.train()
        ask = ["predict", self.model, "--json", "--explain"]
        answer = json.loads(self.tailgrad(*ask, "--set", f"{HOSTILE[1]}.cpu=0.95", "--limit=p95=20ms"))
        api = answer["apis"][0]
        self.assertGreater(api["p95_ms"], 20)
        self.assertLess(api["before"]["p95_ms"], 20)
        self.assertEqual(
            (api["breaks_limit"], answer["uses_history"], len(answer["outside_training"])), (True, False, 1)
        )
        self.assertEqual(api["drivers"][0]["service"], HOSTILE[1])
        self.assertEqual([step["service"] for step in api["critical_path"]], HOSTILE[:2])
        self.assertIn("no CPU metric of 'x'", self.tailgrad(*ask, "--scale=x=2", status=1))
        self.assertIn("only p50, p95, p99", self.tailgrad(*ask, "--limit=p90=1s", status=2))


class Flags(WithTraces):
    def test_a_mistyped_flag_or_command_gets_a_suggestion(self):
        self.assertIn("did you mean '--epochs'?", self.tailgrad("train", self.traces, "--epocs=3", status=2))
        self.assertIn("did you mean 'optimize'?", self.tailgrad("fluid", "optimise", status=2))
        self.assertNotIn("did you mean", self.tailgrad("train", "--nothing-like-it", status=2))
        self.assertIn("Examples:\n  tailgrad fluid fit ", self.tailgrad("fluid", "fit", "--help"))

    def test_the_command_line_wins_over_a_table_and_that_over_the_top(self):
        config = self.folder / "tailgrad.toml"
        text = "epochs = 3\njson = true\n[fluid.fit]\nphases = 0\n"
        text += f'[train]\nepochs = 2\noutput = "{self.model}"\n'
        config.write_text(text, "utf-8-sig", newline="\r\n")
        train = ["train", self.traces, "--config", config]
        self.assertEqual(json.loads(self.tailgrad(*train))["epochs"], 2)
        self.assertEqual(json.loads(self.tailgrad(*train, "--epochs=1"))["epochs"], 1)
        for text, cause in [
            ("epoks = 1", "did you mean '--epochs'?"),
            ("[trian]\nepochs = 1", "no command 'trian'"),
        ]:
            config.write_text(text)
            self.assertIn(cause, self.tailgrad(*train, status=2))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag if tag != "canvas" or "width" in dict(attributes) else "blank canvas")

    def handle_data(self, text):
        if self.tags and self.tags[-1] != "script":
            self.texts.append(text)


@unittest.skipUnless(shutil.which("chromium"), "Chromium is not installed")
class SlowReports(WithTraces):
    def opened(self, path):
        """The page's policy turns any request into an error on the console."""
        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--enable-logging=stderr",
        ]
        flags += [
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={self.folder / 'browser'}",
            "--dump-dom",
        ]
        done = subprocess.run(["chromium", *flags, path.as_uri()], capture_output=True, text=True, check=True)
        return Page(done.stdout), [line for line in done.stderr.splitlines() if "CONSOLE" in line]

    def check(self, path, charts):
        page, errors = self.opened(path)
        self.assertEqual(errors, [])
        self.assertEqual((page.tags.count("canvas"), page.tags.count("img")), (charts, 0))
        self.assertIn("svg", page.tags)
        self.assertTrue(any(HOSTILE[0] in text for text in page.texts))

    def test_each_report_is_drawn_without_an_error_and_keeps_names_as_text(self):
        report = self.folder / "report.html"
        self.train("--report", report)
        self.check(report, charts=6)
        self.tailgrad("evaluate", self.model, self.traces, "--report", report)
        self.check(report, charts=4)
        self.write_traces(self.folder / "other.csv", 4)
        self.tailgrad(
            "fluid",
            "fit",
            self.traces,
            self.folder / "other.csv",
            "--processors=1",
            "-o",
            self.model,
            "--report",
            report,
        )
        self.check(report, charts=5)
        self.tailgrad("fluid", "optimize", self.model, "--report", report)
        self.check(report, charts=1)

        report.write_text(report.read_text().replace("<main>", '<img src="http://127.0.0.1:9/x"><main>'))
        self.assertIn("Content Security Policy", self.opened(report)[1][0])


if __name__ == "__main__":
    unittest.main()
