"""Helpers that tests share."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
SAMPLES = ROOT / "sample_traces"


def cli(*args, status=0, **options):
    """Run the command as a user would, and require this exit status and no traceback."""
    command = [sys.executable, "-m", "gputrace", *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done
