"""Measure how often `wdsl ab` is right on this machine, with its default settings.

    python scripts/ab_trial.py DIRECTORY [--cases 100] [--busy]

Each case is a command of its own. Half set `cpu` against itself. In the other half, a Python function makes
28 products a call where the old one made 25, which is 12% more work. With --busy, another process works in
bursts meanwhile.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

REPEATING = """\
import numpy as np


def product(a, b, repeats):
    c = np.empty((len(a), b.shape[1]), a.dtype)

    def call():
        for _ in range(repeats):
            np.matmul(a, b, out=c)
        return c

    return call
"""
NEIGHBOUR = """\
import random, time
import numpy as np

data = np.ones(1 << 22)
while True:
    end = time.monotonic() + random.uniform(0.02, 0.5)
    while time.monotonic() < end:
        np.sqrt(data, out=data)
    time.sleep(random.uniform(0.02, 0.5))
"""
PYTHON = 'python(call = "repeating.py:product", params(repeats = {}))'
SORTS = {
    "identical": ("cpu", "cpu", ["f32", "f64", "bf16", "q8_0", "q4_K", "q6_K"], [1, 8, 64, 128]),
    "12% more work": (PYTHON.format(25), PYTHON.format(28), ["f32"], [1, 8, 16, 32]),
}


def trial(directory: Path, sort: str, seed: int) -> tuple[str, float]:
    """Give the verdict on one random case, and the seconds that the command took."""
    (old, new, types, widths), pick = SORTS[sort], random.Random(seed).choice
    shape = f"{pick([128, 256, 512])}x{pick(widths)}x{pick([256, 512, 1024])}"
    (directory / "trial.wl").write_text(f"matmul trial {{ shape = {shape}; a = {pick(types)} }}\n", "utf-8")
    command = [sys.executable, "-m", "wdsl", "ab", "trial.wl", "--old", old, "--new", new, "--allow-code"]
    command += ["--format", "json", "-o", f"{sort.split()[0]}-{seed}.json"]
    started = time.monotonic()
    finished = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if not finished.stdout:
        sys.exit(finished.stderr)
    [change] = json.loads(finished.stdout)["results"]
    return change["verdict"], time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path, help="for the records")
    parser.add_argument("--cases", type=int, default=100, help="of each sort")
    parser.add_argument("--busy", action="store_true")
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    (arguments.directory / "repeating.py").write_text(REPEATING, "utf-8")
    neighbour = subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) if arguments.busy else None
    try:
        for sort in SORTS:
            trials = [trial(arguments.directory, sort, seed) for seed in range(arguments.cases)]
            verdicts = Counter(verdict for verdict, _ in trials)
            counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
            print(f"{sort}: {counts}; {statistics.median(each for _, each in trials):.1f} s at the median")
    finally:
        if neighbour:
            neighbour.kill()


if __name__ == "__main__":
    main()
