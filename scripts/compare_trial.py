"""Measure how often `wdsl compare` cries wolf on this machine, and how often it finds a 25% slowdown.

    python scripts/compare_trial.py DIRECTORY [--pairs 20] [--planted 3]

Every record is kept in DIRECTORY and used again, so a second call recomputes the verdicts without running.
The slowdown is real: each call does five products in place of four, and the record is then relabelled.
"""

import argparse
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

import wdsl
from wdsl.model import Record
from wdsl.report.compare.verdict import Change

BATCH, SLOW_BATCH = 4, 5
FIRST_ROUNDS = 3
MOST_RERUNS = 2
WORKLOAD = f"""\
wdsl 1

matmul trial {{
  batch  = {BATCH}
  warmup = 5ms
  reps   = until(time = 20ms)

  case f32-small  {{ shape = 128x128x128 }}
  case f32-large  {{ shape = 256x256x256 }}
  case f32-decode {{ shape = 512x1x512 }}
  case f64        {{ shape = 192x192x192; a = f64 }}
  case f16        {{ shape = 256x128x256; a = f16 }}
  case q8-prefill {{ shape = 256x128x512; a = q8_0 }}
  case q8-decode  {{ shape = 512x1x1024;  a = q8_0 }}
  case q6-prefill {{ shape = 256x128x512; a = q6_K }}
  case q6-batch   {{ shape = 256x16x1024; a = q6_K }}
  case q4-prefill {{ shape = 256x128x512; a = q4_0 }}
}}
"""


def measure(directory: Path, name: str, rounds: int, batch: int = BATCH) -> Record:
    path = directory / f"{name}-{rounds}-rounds.json"
    if not path.exists() or not wdsl.read_record(path).complete:
        command = [sys.executable, "-m", "wdsl", "run", str(directory / "trial.wl"), "-o", str(path)]
        command += ["--strict", "--set", f"rounds={rounds}", "--set", f"batch={batch}"]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode:
            path.unlink(missing_ok=True)
            sys.exit(finished.stdout + finished.stderr)
    record = wdsl.read_record(path)
    results = (replace(result, case=replace(result.case, batch=BATCH)) for result in record.results)
    return replace(record, results=tuple(results))


def verdicts(directory: Path, name: str, rounds: int, new_batch: int) -> list[Change]:
    old = measure(directory, f"{name}-old", rounds)
    new = measure(directory, f"{name}-new", rounds, new_batch)
    changes = list(wdsl.compare(old, new).results)
    print(f"{name}, {rounds} rounds: {tally(changes)}", file=sys.stderr)
    return changes


def with_more_rounds(directory: Path, name: str, first: list[Change], most_rounds: int) -> list[Change]:
    """Do as the tool asks. A case keeps its first verdict that is not inconclusive."""
    changes, rounds = first, FIRST_ROUNDS
    for rerun in range(1, MOST_RERUNS + 1):
        asked = [change.rounds_needed or 2 * rounds for change in changes if change.verdict == "inconclusive"]
        if not asked:
            break
        rounds = min(max(asked), most_rounds)
        again = verdicts(directory, f"{name}-rerun{rerun}", rounds, SLOW_BATCH)
        changes = [
            later if earlier.verdict == "inconclusive" else earlier
            for earlier, later in zip(changes, again, strict=True)
        ]
    return changes


def tally(changes: list[Change]) -> str:
    counts = Counter(change.verdict for change in changes)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def share(changes: list[Change], *wanted: str) -> float:
    return sum(change.verdict in wanted for change in changes) / len(changes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pairs", type=int, default=20, help="of identical runs")
    parser.add_argument("--planted", type=int, default=3, help="pairs whose second run is slower")
    parser.add_argument("--most-rounds", type=int, default=15, help="however many the tool asks for")
    arguments = parser.parse_args()
    directory = arguments.directory
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "trial.wl").write_text(WORKLOAD, "utf-8")

    identical: list[Change] = []
    at_first: list[Change] = []
    in_the_end: list[Change] = []
    for number in range(arguments.pairs):
        identical += verdicts(directory, f"identical{number}", FIRST_ROUNDS, BATCH)
    for number in range(arguments.planted):
        first = verdicts(directory, f"planted{number}", FIRST_ROUNDS, SLOW_BATCH)
        at_first += first
        in_the_end += with_more_rounds(directory, f"planted{number}", first, arguments.most_rounds)

    met = True
    if identical:
        false_alarms = share(identical, "faster", "slower")
        print(f"identical runs: {false_alarms:.1%} faster or slower, of at most 2% ({tally(identical)})")
        met = false_alarms <= 0.02
    if at_first:
        slowdown = statistics.median(1 / change.speedup for change in in_the_end if change.speedup) - 1
        found = share(in_the_end, "slower")
        print(f"planted slowdown, measured as {slowdown:.0%} at the median:")
        print(f"  at {FIRST_ROUNDS} rounds: {share(at_first, 'slower'):.0%} slower ({tally(at_first)})")
        print(
            f"  at up to {arguments.most_rounds}: {found:.0%} slower, of at least 90% ({tally(in_the_end)})"
        )
        met = met and found >= 0.9
    sys.exit(not met)


if __name__ == "__main__":
    main()
