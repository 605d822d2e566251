"""Feeds a reader damaged files until the time is up. A fault is any exception but `InputError`, or a hang.

    python scripts/fuzz.py compile --minutes 10

To fuzz another reader, add a row to TARGETS.
"""

import argparse
import faulthandler
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests import damaged_records, importing, programs  # noqa: E402
from wdsl.base.errors import InputError  # noqa: E402
from wdsl.language.syntax.text import read_text  # noqa: E402

SLOW_SECONDS = 10
HUNG_SECONDS = 600
_PIECE = re.compile(rb"\w+|\s+|.", re.DOTALL)
_AWKWARD = [
    *b"0 -1 0.0 1e308 1e-320 1e999 9223372036854775808 99999999999999999999".split(),
    *b'nan null true "" " # \\ % ..'.split(),
    *b"( ) [ ] { } , ; = == ** / x . all not in mod".split(),
    *(b"\n", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b"\xc2\xa0", b"\xe2\x80\x9c", b"\xc4\xb0", b"\xc2\xb2"),
]


class Target(NamedTuple):
    check: Callable[[Path], object]
    """Reads the file, and may assert more about it."""
    samples: tuple[str, ...]
    """Globs, from the root of the repository, for the files to damage."""
    generate: Callable[[Random], bytes] | None = None
    """Makes further samples."""
    mutated_share: float = 1.0
    """Lower where `generate` does its own damage, and `mutate` would leave little that parses."""


def _workload(random: Random) -> bytes:
    text = programs.Writer(random).file() if random.random() < 0.3 else programs.nonsense(random)
    return text.encode()


def _importer(source: str) -> Target:
    def check(path: Path) -> None:
        importing.check_any(path, source)

    samples = tuple(f"tests/imports/{name}" for name in importing.SAMPLES_BY_SOURCE[source])
    return Target(check, samples) if samples else Target(check, (), importing.damaged_model, 0.2)


_WORKLOADS = ("workloads/**/*.wl", "tests/conformance/**/*.wl", "tests/diagnostics/*.wl")

TARGETS = {
    "compile": Target(lambda path: programs.outcome(read_text(path, "fuzz")), _WORKLOADS, _workload),
    "fmt": Target(lambda path: programs.check_format(read_text(path, "fuzz")), _WORKLOADS, _workload),
    "record": Target(damaged_records.check_record, (), damaged_records.damaged_record, 0.2),
    **{f"import-{source}": _importer(source) for source in importing.SAMPLES_BY_SOURCE},
}


def mutate(sample: bytes, donor: bytes, random: Random) -> bytes:
    """Drops, repeats, moves and replaces words and signs, so that much of the result still parses."""
    pieces, spare = _PIECE.findall(sample), _PIECE.findall(donor) or [b""]
    for _ in range(random.choice((0, 1, 1, 1, 2, 3, 8))):
        at, other = random.randint(0, len(pieces)), random.randrange(len(spare))
        length = random.choice((1, 1, 1, 2, 3, 10))
        match random.randrange(8):
            case 0:
                del pieces[at : at + length]
            case 1:
                pieces[at:at] = pieces[at : at + length] * random.choice((1, 2, 100))
            case 2:
                pieces[at : at + random.randrange(2)] = [random.choice(_AWKWARD)]
            case 3:
                pieces[at : at + length] = spare[other : other + length]
            case 4:
                lines = b"".join(pieces).split(b"\n")
                lines.insert(random.randint(0, len(lines)), random.choice(donor.split(b"\n")))
                pieces = _PIECE.findall(b"\n".join(lines))
            case 5 if random.random() < 0.2:
                del pieces[at:]
            case _:
                words = [place for place, piece in enumerate(pieces) if piece[:1].isalnum()] or [0]
                at = random.choice(words)
                pieces[at : at + 1] = [random.choice([*filter(bytes.isalnum, spare), *_AWKWARD[:11]])]
    return b"".join(pieces)


def fault_of(target: Target, path: Path) -> str | None:
    """Names the kind of fault, so that one file of each kind is kept."""
    started = time.process_time()
    faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
    try:
        target.check(path)
    except InputError as error:
        str(error)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
    return "slow" if time.process_time() - started > SLOW_SECONDS else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--minutes", type=float, default=10, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    target, random = TARGETS[arguments.target], Random(arguments.seed)
    samples = [path.read_bytes() for pattern in target.samples for path in sorted(ROOT.glob(pattern))]
    generated_share = 0.5 if samples else 1.0
    directory = Path(tempfile.mkdtemp(prefix="wdsl-fuzz-"))
    current, faults, tried = directory / "current", set(), 0
    print(f"the file under test is {current}", flush=True)
    deadline = time.process_time() + 60 * arguments.minutes
    while time.process_time() < deadline:
        is_generated = target.generate and random.random() < generated_share
        sample = target.generate(random) if is_generated else random.choice(samples)
        if random.random() < target.mutated_share:
            sample = mutate(sample, random.choice(samples or [sample]), random)
        current.write_bytes(sample)
        tried += 1
        if (fault := fault_of(target, current)) and fault not in faults:
            faults.add(fault)
            print(f"{fault}: {current.rename(directory / f'fault-{len(faults)}')}", flush=True)
    print(f"{tried:,} files in {time.process_time():.0f} s of CPU time, {len(faults)} kinds of fault")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
