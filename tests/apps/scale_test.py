"""Training under a real mpirun, and prepared data from the command line."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

PROGRAM = os.environ["TAILGRAD_PROGRAM"]
MPIRUN = os.environ.get("TAILGRAD_MPIRUN")
# Open MPI keeps memory until the end, which LeakSanitizer would report.
LAUNCHING = os.environ | {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "ASAN_OPTIONS": "detect_leaks=0",
}
PRIVATE_NETWORK = ["unshare", "--map-root-user", "--net"]

# Joins a second network namespace to this one, and runs the command. The agent stands in for ssh.
TWO_NAMESPACES = """
set -e
unshare --net --uts sh -c 'hostname second; touch ready; exec sleep 250' >/dev/null 2>&1 &
other=$!
trap 'kill $other' EXIT
until [ -e ready ]; do sleep 0.05; done
ip link add near type veth peer name far netns $other
ip address add 192.0.2.1/24 dev near
ip link set near up
ip link set lo up
nsenter -t $other --net sh -c 'ip address add 192.0.2.2/24 dev far; ip link set far up; ip link set lo up'
printf '#!/bin/sh\\nshift\\nexec nsenter -t %s --net --uts sh -c "$*"\\n' $other > agent
chmod +x agent
OMPI_MCA_plm_rsh_agent=$PWD/agent "$@"
ip -json -stats link show near > link.json
"""


class WithData(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.run_here(
            PROGRAM, "simulate", "small-social-network", "--duration=3m", "--traces=1500", "-o", "data"
        )

    def run_here(self, *command, status=0):
        done = subprocess.run(
            command, cwd=self.folder, env=LAUNCHING, capture_output=True, text=True, check=False, timeout=200
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def train(self, *flags, ranks=None):
        launcher = [MPIRUN, "-n", str(ranks)] if ranks else []
        data = ["data/traces", "--metrics", "data/metrics", "-o", "model"]
        return [*launcher, PROGRAM, "train", *data, "--threads=1", "--device=cpu", "--json", *flags]

    def assert_same_losses(self, found, expected):
        for name, score in expected["scores"].items():
            self.assertAlmostEqual(found["scores"][name]["pinball_ms"] / score["pinball_ms"], 1, delta=0.01)
        self.assertEqual(found["baselines"], expected["baselines"])


class Prepared(WithData):
    def test_gives_the_same_model_until_the_inputs_change(self):
        self.run_here(*self.train("--epochs=1"))
        plain = (self.folder / "model").read_bytes()
        self.run_here(
            PROGRAM, "inspect", "data/traces", "--metrics=data/metrics", "--prepared=kept", "--spill-mib=0"
        )
        self.assertIn(
            "Using the data prepared", self.run_here(*self.train("--epochs=1", "--prepared=kept")).stderr
        )
        self.assertEqual((self.folder / "model").read_bytes(), plain)

        header = "trace_id,span_id,parent_id,service,operation,start_us,duration_us\n"
        (self.folder / "data/traces/more.csv").write_text(header + "new,1,,shop,get,1700000000000000,5\n")
        again = self.run_here(PROGRAM, "inspect", "data/traces", "--metrics=data/metrics", "--prepared=kept")
        self.assertIn("the inputs have changed", again.stderr)
        self.assertIn("shop", again.stdout)

        self.assertIn("overwritten", self.run_here(*self.train("--prepared=model"), status=1).stderr)
        self.assertEqual((self.folder / "model").read_bytes(), plain)


@unittest.skipUnless(MPIRUN, "this build has no MPI")
class Ranks(WithData):
    def test_two_give_the_loss_of_one_and_the_first_alone_prints(self):
        alone = json.loads(self.run_here(*self.train("--epochs=2")).stdout)
        for says in ("Device", "Using the data prepared"):
            done = self.run_here(*self.train("--epochs=2", "--prepared=kept", ranks=2))
            self.assertEqual(done.stderr.count(says), 1, done.stderr)
            shared = json.loads(done.stdout)
            self.assertEqual(shared["ranks"], 2)
            self.assertGreater(shared["exchanges"]["bytes"], 0)
            self.assert_same_losses(shared, alone)
        self.assertEqual({path.name for path in self.folder.iterdir()}, {"data", "kept", "model"})

    def test_a_fault_is_reported_once(self):
        (self.folder / "data/traces/cut.csv").write_text("trace_id,span_id,parent_id\n1,2,3\n")
        errors = self.run_here(*self.train(ranks=2), status=1).stderr
        self.assertEqual(errors.count("cut.csv: the header has no column"), 1, errors)

    def test_one_with_other_settings_is_refused(self):
        command = [*self.train(ranks=1), ":", "-n", "1", *self.train("--seed=1")]
        self.assertIn("different data or settings", self.run_here(*command, status=1).stderr)


@unittest.skipUnless(MPIRUN, "this build has no MPI")
class SlowFailures(WithData):
    FLAGS = ("--encoder=sat", "--epochs=5", "--checkpoint-seconds=0")

    def kill_the_second_rank(self):
        """Once there is a checkpoint. Returns what the job printed."""
        noting_its_id = ["sh", "-c", 'echo $$ > second; exec "$@"', "sh"]
        command = [
            *self.train(*self.FLAGS, ranks=1),
            ":",
            "-n",
            "1",
            *noting_its_id,
            *self.train(*self.FLAGS),
        ]
        with subprocess.Popen(
            command, cwd=self.folder, env=LAUNCHING, stderr=subprocess.PIPE, text=True
        ) as job:
            while job.poll() is None and not (self.folder / "model.checkpoint").exists():
                time.sleep(0.005)
            self.assertIsNone(job.poll(), "the job ended by itself")
            os.kill(int((self.folder / "second").read_text()), signal.SIGKILL)
            errors = job.communicate(timeout=100)[1]
        self.assertNotEqual(job.returncode, 0)
        return errors

    def test_a_killed_rank_ends_the_job_and_any_number_resume(self):
        errors = self.kill_the_second_rank()
        self.assertRegex(
            errors, r"a rank was lost, or the job was stopped after \d epochs?: the same command"
        )
        self.assertFalse((self.folder / "model").exists())
        checkpoint = (self.folder / "model.checkpoint").read_bytes()

        resumed = []
        for ranks in (None, 3):
            (self.folder / "model.checkpoint").write_bytes(checkpoint)
            done = self.run_here(*self.train(*self.FLAGS, ranks=ranks))
            self.assertEqual(done.stderr.count("Resuming after"), 1, done.stderr)
            resumed.append(json.loads(done.stdout))
        unbroken = self.run_here(*self.train(*self.FLAGS))
        self.assertNotIn("Resuming", unbroken.stderr)
        for result in resumed:
            self.assert_same_losses(result, json.loads(unbroken.stdout))


@unittest.skipUnless(MPIRUN, "this build has no MPI")
class SlowNetwork(WithData):
    def test_ranks_in_two_network_namespaces(self):
        if not shutil.which("ip") or subprocess.run([*PRIVATE_NETWORK, "true"], check=False).returncode != 0:
            self.skipTest("this user cannot make a network namespace, or iproute2 is missing")
        (self.folder / "hosts").write_text("192.0.2.1 slots=1\n192.0.2.2 slots=1\n")
        command = [MPIRUN, "--hostfile", "hosts", *self.train("--epochs=2")]
        shared = json.loads(
            self.run_here(*PRIVATE_NETWORK, "sh", "-c", TWO_NAMESPACES, "sh", *command).stdout
        )
        self.assertEqual(shared["ranks"], 2)
        self.assert_same_losses(shared, json.loads(self.run_here(*self.train("--epochs=2")).stdout))
        (link,) = json.loads((self.folder / "link.json").read_text())
        self.assertGreater(link["stats64"]["tx"]["bytes"], shared["exchanges"]["bytes"])


if __name__ == "__main__":
    unittest.main()
