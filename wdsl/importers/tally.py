"""Counts what a source has found so far. Memory grows with the distinct problems, never with the lines."""

import math
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, field

from wdsl.base.errors import InputError
from wdsl.importers.problem import DAMAGED, LARGEST_COUNT, LeftOutError, Problem, Product
from wdsl.importers.text import NumberedLines, plain

UNKNOWN_DEVICE = "logged"
MOST_PROBLEMS = 200_000
_MOST_KEPT = 12
"""This limits names, notes, reasons and devices, of which a damaged file could hold any number."""
_BINS_PER_E_FOLD = 50
_KIND_OF_DEVICE = re.compile(
    r"(?:[cgxn]pu|cuda|hip|rocm|vulkan|sycl|opencl|metal|mtl|mps)?[ :]?[0-9]*", re.IGNORECASE
)


class Options(Struct, frozen=True):
    path: Path | None = None
    """A stream has no path."""
    row_major: bool = False


class Times:
    """Keeps times in bins 2% wide. A mean would be ruined by the first call, which loads or compiles."""

    __slots__ = ("_bins",)

    def __init__(self) -> None:
        self._bins: dict[int, list[float]] = {}

    def add(self, seconds: float, calls: int) -> None:
        sums = self._bins.setdefault(round(math.log(seconds) * _BINS_PER_E_FOLD), [0, 0])
        sums[0] += calls
        sums[1] += calls * seconds

    def median(self) -> float:
        """Returns the mean of the bin that holds the middle call."""
        left = sum(calls for calls, _ in self._bins.values()) / 2
        for place in sorted(self._bins):
            calls, seconds = self._bins[place]
            if (left := left - calls) <= 0:
                break
        return seconds / calls


class Found(Struct):
    problem: Problem
    calls: int = 0
    names: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    times: dict[str, Times] = field(default_factory=dict)
    """The keys are the names of devices."""

    def weight(self) -> tuple[float, int]:
        """Returns a key that sorts by the logged time on the fastest device, and then by operations."""
        seconds = min((times.median() for times in self.times.values()), default=0)
        return self.calls * seconds, self.calls * self.problem.operations


class Tally:
    def __init__(self) -> None:
        self.found: dict[Problem, Found] = {}
        self.device = UNKNOWN_DEVICE
        self.remarks: list[str] = []
        """The remarks are about the whole file."""
        self._left_out: Counter[str] = Counter()
        self._first_places: dict[str, str] = {}

    def add(self, product: Product, calls: int = 1, seconds: float | None = None, name: str = "") -> None:
        """Counts calls of a product, each of which took `seconds`."""
        if not 0 < calls < LARGEST_COUNT:
            raise LeftOutError(DAMAGED if calls else "a count is 0")
        found = self.measure(product, seconds, name, calls)
        found.calls += calls
        if found.calls >= 2**63:
            raise InputError("the calls of one problem add up to more than 2**63")

    def add_once(self, product: Product, seconds: float | None = None) -> None:
        """Takes a benchmark's result. However often a problem was measured, it is one call."""
        self.measure(product, seconds).calls = 1

    def measure(self, product: Product, seconds: float | None, name: str = "", weight: int = 1) -> Found:
        """Keeps a product and its time, and leaves its calls to the caller."""
        found = self.found.get(product.problem)
        if found is None:
            if len(self.found) == MOST_PROBLEMS:
                raise InputError(f"it has over {MOST_PROBLEMS:,} distinct problems; import a part of it")
            found = self.found[product.problem] = Found(product.problem)
        for note in product.dropped:
            _keep(found.dropped, note)
        if name:
            _keep(found.names, plain(name, 40))
        if seconds and 1e-12 < seconds < 1e9:
            device = UNKNOWN_DEVICE if product.is_stand_in else self.device
            if device not in found.times and len(found.times) < _MOST_KEPT:
                found.times[device] = Times()
            if times := found.times.get(device):
                times.add(seconds, weight)
            else:
                self.remark(f"a case keeps the times of its first {_MOST_KEPT} devices")
        return found

    def name_device(self, name: str) -> None:
        """Later times are this device's. A name such as `CPU`, or with no word, would bind on others too."""
        name = plain(name, 80)
        if not any(map(str.isalnum, name)):
            name = UNKNOWN_DEVICE
        self.device = f"{UNKNOWN_DEVICE} {name}" if _KIND_OF_DEVICE.fullmatch(name) else name

    def remark(self, text: str) -> None:
        _keep(self.remarks, text)

    def leave_out(self, reason: str, place: str) -> None:
        if reason not in self._left_out and len(self._left_out) >= _MOST_KEPT:
            reason = "for other reasons"
        self._left_out[reason] += 1
        self._first_places.setdefault(reason, place)

    def read(self, lines: NumberedLines, read_line: Callable[[str], None]) -> None:
        """Passes each line to `read_line`, and counts those that it leaves out."""
        for number, line in lines:
            try:
                read_line(line)
            except LeftOutError as error:
                self.leave_out(str(error), f"line {number}")

    def left_out(self) -> list[str]:
        return [
            left_out_note(reason, count, self._first_places[reason])
            for reason, count in self._left_out.most_common()
        ]


def left_out_note(reason: str, count: int, first_place: str) -> str:
    times = f"{count:,} times, first " if count > 1 else ""
    return f"left out: {reason} ({times}{first_place})"


def _keep(kept: list[str], text: str) -> None:
    if text and text not in kept and len(kept) < _MOST_KEPT:
        kept.append(text)
