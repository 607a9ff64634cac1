"""What the tests share. They test the installed wheel; `make check-python` builds and installs it."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("FABRICAST_BUILD", "build")
EXAMPLES = ROOT / "docs/examples"
DATA = ROOT / "tests/data"
LOG = EXAMPLES / "all_reduce.log"
HANG_S = 120  # only ends a test that would otherwise never end

PAIR = {"node": "h100", "nodes": 2}
STEP = {"model": "llama3-8b", "global_batch": 64, "zero": 1}


def program(line):
    """Runs the command line."""
    words = [BUILD / "fabricast", *shlex.split(line)]
    return subprocess.run(words, capture_output=True, text=True, check=False, timeout=HANG_S)


def python(code, executable=sys.executable):
    """Runs code in a new interpreter, and returns what it printed."""
    done = subprocess.run([executable, "-I", "-c", code], capture_output=True, text=True, check=False, timeout=HANG_S)
    assert done.returncode == 0, done.stderr
    return done.stdout
