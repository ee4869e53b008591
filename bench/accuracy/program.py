"""Runs the tailgrad command."""

import json
import subprocess
from pathlib import Path
from typing import Any

BUILT = Path(__file__).resolve().parents[2] / "build/bin/tailgrad"


def tailgrad(program: Path, *arguments: object) -> Any:
    command = [str(program), *map(str, arguments), "--json", "--threads=1"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip())
    return json.loads(done.stdout)
