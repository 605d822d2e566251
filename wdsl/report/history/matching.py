"""Decides which results of successive records are the same case, whatever their places in the records."""

from collections.abc import Sequence

from wdsl.model import Result
from wdsl.report.compare.pairing import pair


class Matcher:
    """Numbers rivals: cases that differ only in what may change within a series, such as `params`."""

    def __init__(self) -> None:
        self._latest: list[Result] = []
        """This holds the last result that had each number."""
        self._previous: list[int] = []

    def numbers(self, rivals: Sequence[Result]) -> list[int]:
        """Give each of the next record's rivals the number that it had before, or a new one."""
        if list(rivals) == [self._latest[number] for number in self._previous]:
            return self._previous
        found: dict[int, int] = {}
        # The same backend comes first, even if the case was missing from the records in between.
        for backend in {result.case.backend for result in rivals}:
            olds = [number for number, result in enumerate(self._latest) if result.case.backend == backend]
            news = [place for place, result in enumerate(rivals) if result.case.backend == backend]
            found |= self._paired(olds, news, rivals)
        for place, number in self._paired(self._previous, range(len(rivals)), rivals).items():
            if place not in found and number not in found.values():
                found[place] = number
        for place, result in enumerate(rivals):
            if place in found:
                self._latest[found[place]] = result
            else:
                found[place] = len(self._latest)
                self._latest.append(result)
        self._previous = [found[place] for place in range(len(rivals))]
        return self._previous

    def _paired(
        self, numbers: Sequence[int], places: Sequence[int], rivals: Sequence[Result]
    ) -> dict[int, int]:
        """Give the number for each of these places that `compare` would pair with one."""
        pairs = pair([self._latest[number] for number in numbers], [rivals[place] for place in places])
        return {places[new]: numbers[old] for old, new in pairs if old is not None and new is not None}
