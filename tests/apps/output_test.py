"""Reports in a real browser, exports through their real readers, and the command line's comforts."""

import csv
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from browser import CHROMIUM, Page
from haproxy_rig import HAPROXY, Backend, Rig, ask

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

    def write_traces(self, path, every, callee=HOSTILE[1], version=HOSTILE[0]):
        """The first and the third service each call the second, which has two versions."""
        rows = [
            ("trace_id", "span_id", "parent_id", "service", "operation", "start_us", "duration_us", "version")
        ]
        for trace in range(1, 301):
            start, length = 1_700_000_000_000_000 + trace * 999_983, 5000 + trace * 7919 % 3000
            root = HOSTILE[0 if trace % 3 else 2]
            rows.append((trace, 1, "", root, root, start, length + 2000, ""))
            rows.append(
                (trace, 2, 1, callee, "get", start + 1000, length, version if trace % every else "v2")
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

    def fit(self, *flags):
        other = self.folder / "other.csv"
        self.write_traces(other, 4)
        return self.tailgrad("fluid", "fit", self.traces, other, "--processors=1", "-o", self.model, *flags)


class Snippets(WithTraces):
    def snippet(self, form):
        self.fit("--variant=fluid")
        return self.tailgrad("fluid", "optimize", self.model, "--format", form)

    def test_nginx_and_istio_get_each_name_as_one_string(self):
        for form, names in [
            ("nginx", [HOSTILE[1], f"{HOSTILE[1]}-{HOSTILE[0]}", f"{HOSTILE[1]}-v2"]),
            ("istio", [*[HOSTILE[1]] * 3, HOSTILE[0], HOSTILE[1], "v2"]),
        ]:
            string = r'"(?:[^"\\\n]|\\["\\n])*"'
            text = self.snippet(form)
            self.assertEqual([json.loads(found) for found in re.findall(string, text)], names)
            self.assertRegex(re.sub(string, "", text), r"^[\w\s{};:=./-]+$")

    @unittest.skipUnless(HAPROXY, "haproxy is not installed")
    def test_haproxy_takes_each_line_for_one_command(self):
        attack = "v2 1; set weight app/b 9\nset weight app/b 9 \\"
        rig = self.enterContext(Rig([Backend(name, 0.01, 1, 0) for name in ("app-v2", "b")], (7, 7), rate=4))
        self.write_traces(self.traces, 2, callee="app", version=attack)
        self.tailgrad("fluid", "fit", self.traces, "--processors=1", "-o", self.model)
        lines = self.tailgrad("fluid", "optimize", self.model, "--format=haproxy").splitlines()
        self.assertEqual([ask(rig.socket, line).strip() for line in lines], ["", "No such server."])
        self.assertEqual(rig.weights(), [int(lines[0].split()[-1]), 7])
        self.assertEqual(unquote(lines[1].split()[2]), f"app/app-{attack}")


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
        question = ["predict", self.model, "--json", "--explain"]
        answer = json.loads(self.tailgrad(*question, "--set", f"{HOSTILE[1]}.cpu=0.95", "--limit=p95=20ms"))
        api = answer["apis"][0]
        self.assertGreater(api["p95_ms"], 20)
        self.assertLess(api["before"]["p95_ms"], 20)
        self.assertEqual(
            (api["breaks_limit"], answer["uses_history"], len(answer["outside_training"])), (True, False, 1)
        )
        self.assertEqual(api["drivers"][0]["service"], HOSTILE[1])
        self.assertEqual([step["service"] for step in api["critical_path"]], HOSTILE[:2])
        self.assertIn("no CPU metric of 'x'", self.tailgrad(*question, "--scale=x=2", status=1))
        self.assertIn("only p50, p95, p99", self.tailgrad(*question, "--limit=p90=1s", status=2))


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


@unittest.skipUnless(CHROMIUM, "Chromium is not installed")
class SlowReports(WithTraces):
    def check(self, path, charts):
        page = Page(path)
        self.assertEqual(page.errors, [])
        self.assertEqual((page.tags.count("canvas"), page.tags.count("img")), (charts, 0))
        self.assertIn("svg", page.tags)
        self.assertTrue(any(HOSTILE[0] in text for text in page.texts))

    def test_each_report_is_drawn_without_an_error_and_keeps_names_as_text(self):
        report = self.folder / "report.html"
        self.train("--report", report)
        self.check(report, charts=6)
        self.tailgrad("evaluate", self.model, self.traces, "--report", report)
        self.check(report, charts=4)
        self.fit("--report", report)
        self.check(report, charts=5)
        self.tailgrad("fluid", "optimize", self.model, "--report", report)
        self.check(report, charts=1)

        report.write_text(report.read_text().replace("<main>", '<img src="http://127.0.0.1:9/x"><main>'))
        self.assertIn("Content Security Policy", Page(report).errors[0])


if __name__ == "__main__":
    unittest.main()
