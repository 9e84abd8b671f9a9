"""Runs the real command, as a user does."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
POLICIES = ROOT / "policies"
CASES = ROOT / "tests" / "data" / "cases.tsv"


def provision(*arguments, **options):
    command = [sys.executable, "-m", "provision", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **({"timeout": 300} | options))
