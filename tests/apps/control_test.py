"""`tailgrad fluid control` against a real HAProxy. The suite Long takes minutes, and is run by hand."""

import contextlib
import itertools
import json
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor

from haproxy_rig import HAPROXY, Backend, Rig, ask

QUICK = ("--interval", "2s", "--settle", "0.5s", "--processors", 8)


def pair():
    return [Backend("fast", 0.04, 8, cost=5), Backend("slow", 0.08, 8, cost=1)]


def measure_grid(make_rig, grid, settle_s, seconds, rigs):
    def measure(weights):
        with make_rig(weights) as rig:
            return rig.measure(settle_s, seconds)

    with ThreadPoolExecutor(rigs) as pool:
        return dict(zip(grid, pool.map(measure, grid), strict=True))


@unittest.skipUnless(HAPROXY, "haproxy is not installed")
class WithHaproxy(unittest.TestCase):
    def control(self, rig, *flags, **places):
        return self.enterContext(contextlib.closing(rig.control(*flags, **places)))

    def until(self, steps, wanted, within):
        """A busy machine may spoil a window, and the controller then rightly holds."""
        seen = []
        for step in itertools.islice(steps, within):
            seen.append(step)
            if wanted(step):
                return step
        self.fail(f"not among {json.dumps(seen, indent=1)}")

    def assert_bounded(self, step):
        for name, weight in step.get("new_weights", {}).items():
            self.assertGreaterEqual(weight, 5)
            if step["action"] == "move":
                self.assertLessEqual(abs(weight - step["weights"][name]), 15)


class SlowConvergence(WithHaproxy):
    def test_nears_the_best_of_a_grid(self):
        def make_rig(weights):
            return Rig(pair(), weights, rate=100)

        grid = [(100 - slow, slow) for slow in (35, 50, 65, 80, 95)]
        limit_ms = 400
        with make_rig((65, 35)) as rig, ThreadPoolExecutor(1) as beside:
            measured = beside.submit(measure_grid, make_rig, grid, 0.5, 4, rigs=2)
            steps = list(rig.control(*QUICK, "--apply", "--steps", 5, "--limit", f"p95={limit_ms}ms"))
            cost, p95_ms = rig.measure(0.5, 4)
        best = min(cost for cost, p95_ms in measured.result().values() if p95_ms <= limit_ms)
        self.assertGreater(measured.result()[65, 35][0], 1.2 * best)
        self.assertLessEqual(cost, 1.1 * best, steps)
        self.assertLessEqual(p95_ms, limit_ms, steps)
        for step in steps:
            self.assert_bounded(step)


class SlowServer(WithHaproxy):
    def test_goes_back_and_then_away_from_a_server_that_slows_down(self):
        rig = self.enterContext(Rig(pair(), (70, 30), rate=80))
        steps = self.control(rig, *QUICK, "--apply", "--limit", "p90=300ms")
        self.until(steps, lambda step: step["applied"], within=3)
        rig.backends[1].mean_s = 0.3
        back = self.until(steps, lambda step: step["applied"], within=3)
        self.assertEqual((back["action"], rig.weights()), ("revert", [70, 30]), back)
        self.until(steps, lambda step: step.get("p90_ms", 301) <= 300, within=7)
        self.assertTrue(5 <= rig.weights()[1] < 30)


class SlowOutages(WithHaproxy):
    FLAGS = (*QUICK, "--limit", "p90=1s")

    def setUp(self):
        self.rig = self.enterContext(Rig(pair(), (90, 10), rate=80))

    def test_outlives_its_socket_and_is_restarted(self):
        rig = self.rig
        steps = self.control(rig, *self.FLAGS, "--apply")
        self.until(steps, lambda step: step["applied"], within=3)
        second = subprocess.run(rig.command(*self.FLAGS), capture_output=True, text=True, timeout=20)
        self.assertIn("another controller", second.stderr)

        rig.stop_haproxy()
        self.until(steps, lambda step: "does not answer" in step["reason"], within=3)
        rig.start_haproxy()
        last = self.until(steps, lambda step: step["applied"], within=4)
        steps.close()
        self.assertEqual(rig.weights(), [75, 25])

        # Only the saved state knows the weights that were good.
        rig.backends[1].status = 500
        step = self.until(self.control(rig, *self.FLAGS, "--apply"), lambda step: step["applied"], within=3)
        self.assertGreater(step["step"], last["step"])
        self.assertEqual((step["action"], rig.weights()), ("revert", [90, 10]))
        self.assertIn("app/slow failed", step["reason"])


class Guards(WithHaproxy):
    FLAGS = ("--interval", "2s", "--settle", "0s", "--processors", 8, "--limit", "p90=1s")

    def setUp(self):
        self.rig = self.enterContext(Rig(pair(), (90, 10), rate=80))

    def test_only_prints_without_apply(self):
        steps = self.control(self.rig, *self.FLAGS, socket=self.rig.read_only_address)
        step = self.until(steps, lambda step: step["action"] == "move", within=3)
        self.assertEqual((step["applied"], step["new_weights"]), (False, {"app/fast": 75, "app/slow": 25}))
        self.assertEqual(self.rig.weights(), [90, 10])

    def test_holds_on_a_log_that_stands_still(self):
        old = self.rig.folder / "old.log"
        old.write_text(self.rig.log.read_text())
        [step] = self.rig.control(*self.FLAGS, "--apply", "--steps", 1, log=old)
        self.assertEqual((step["action"], step["reason"]), ("hold", "the logs have nothing new"))
        self.assertEqual(self.rig.weights(), [90, 10])

    def test_refuses_mistakes_at_once(self):
        rig = self.rig

        def error(*flags, **places):
            command = rig.command(*self.FLAGS, "--apply", "--steps", 1, *flags, **places)
            done = subprocess.run(command, capture_output=True, text=True, timeout=20)
            self.assertEqual(done.returncode, 1, done.stderr)
            return done.stderr

        for name in ("app;set weight app/fast 1", "app\nset weight app/fast 1", "app 4"):
            self.assertIn("has no backend", error(backend=name))
        self.assertEqual(rig.weights(), [90, 10])
        self.assertIn("no backend 'shop'", error(backend="shop"))
        self.assertIn("balance leastconn", error(backend="fewest"))
        self.assertIn("level admin", error(socket=rig.read_only_address))
        self.assertIn("does not answer", error(socket=rig.folder / "absent.sock"))
        self.assertIn("no such file", error(log=rig.folder / "absent.log"))
        self.assertIn("lower --floor", error("--floor", 0.5))
        ask(rig.socket, "set server app/slow state drain")
        self.assertIn("two servers", error())


class Long(WithHaproxy):
    """Three servers under Poisson arrivals. The cheapest is the slowest, so the limit binds."""

    LIMIT_MS = 880

    @staticmethod
    def make_rig(weights, seed=0):
        backends = [Backend("fast", 0.12, 4, 10), Backend("middle", 0.2, 3, 3), Backend("slow", 0.4, 6, 0.5)]
        return Rig(backends, weights, rate=25, seed=seed, steady=False)

    def converge(self, seed):
        with self.make_rig((34, 33, 33) if seed % 2 else (60, 25, 15), seed) as rig:
            flags = ("--interval", "120s", "--settle", "5s", "--limit", f"p95={self.LIMIT_MS}ms")
            flags += ("--processors", ",".join(f"{one.name}={one.workers}" for one in rig.backends))
            return list(rig.control(*flags, "--apply", "--steps", 5)), rig.weights(), rig.measure(5, 300)

    def test_nears_the_best_of_a_grid(self):
        pairs = itertools.product((5, 15, 25), (40, 45, 50, 55))
        grid = [(fast, 100 - fast - slow, slow) for fast, slow in pairs]
        with ThreadPoolExecutor(4) as pool:
            runs = pool.map(self.converge, range(1, 5))
            measured = measure_grid(self.make_rig, grid, 5, 300, rigs=4)
        for weights, (cost, p95_ms) in measured.items():
            print(f"grid {weights}: cost {cost:.2f}, p95 {p95_ms:.0f} ms")
        best = min(cost for cost, p95_ms in measured.values() if p95_ms <= self.LIMIT_MS)
        for steps, weights, (cost, p95_ms) in runs:
            for step in steps:
                print(*step["weights"].values(), step.get("p95_ms"), step["action"], step["reason"])
                self.assert_bounded(step)
            print(f"control {weights}: cost {cost:.2f}, {cost / best:.3f} of the best, p95 {p95_ms:.0f} ms")
            with self.subTest(weights):
                self.assertLessEqual(cost, 1.1 * best)
                self.assertLessEqual(p95_ms, self.LIMIT_MS)


if __name__ == "__main__":
    unittest.main(verbosity=2)
