"""Describes where a block keeps the bits of its numbers, and reads and writes them by that description."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Bits:
    """Locates bits `shift` to `shift + width` of `count` consecutive numbers, from number `first` on.

    They start at byte `offset`. One number goes to each of `run` bytes, at bit `low_bit`; the next `run`
    numbers take the next `width` bits of the same bytes, `slots` times over; then new bytes follow.
    """

    offset: int
    count: int
    width: int
    run: int
    shift: int = 0
    first: int = 0
    low_bit: int = 0
    slots: int | None = None
    """None means as many slots as fill a byte."""

    def places(self, blocks: Bytes, numbers: Bytes) -> Iterator[tuple[Bytes, int, Bytes]]:
        """For each slot, yield a view of its bytes, its lowest bit in them, and a view of its numbers."""
        slots = self.slots or 8 // self.width
        stored = blocks[:, self.offset : self.offset + self.count // slots].reshape(len(blocks), -1, self.run)
        apart = numbers[:, self.first : self.first + self.count].reshape(len(blocks), -1, slots, self.run)
        for slot in range(slots):
            yield stored, self.low_bit + slot * self.width, apart[:, :, slot]


@dataclass(frozen=True)
class Field:
    """Locates integers of at most 8 bits, each of which is stored as its value plus `bias`, modulo 256."""

    parts: tuple[Bits, ...]
    bias: int = 0

    def read(self, blocks: Bytes) -> Bytes:
        numbers = np.zeros((len(blocks), max(part.first + part.count for part in self.parts)), np.uint8)
        for part in self.parts:
            for stored, bit, apart in part.places(blocks, numbers):
                apart |= _move(stored, bit, part.width, part.shift)
        numbers -= np.uint8(self.bias)
        return numbers

    def write(self, blocks: Bytes, numbers: Bytes) -> None:
        """Store the numbers in blocks whose bits for this field are still zero."""
        for part in self.parts:
            for stored, bit, apart in part.places(blocks, numbers + np.uint8(self.bias)):
                stored |= _move(apart, part.shift, part.width, bit)


@dataclass(frozen=True)
class Layout:
    """Locates every number of a block. `d` and `dmin` are offsets in bytes."""

    codes: Field
    d: int
    scales: Field | None = None
    dmin: int | None = None
    mins: Field | None = None
    negated_dmin: bool = False


def field(*parts: Bits, bias: int = 0) -> Field:
    return Field(parts, bias)


def _move(source: Bytes, from_bit: int, width: int, to_bit: int) -> Bytes:
    # numpy shifts bytes one at a time but multiplies and divides them by constants in vectors.
    bits: Bytes = source & np.uint8(((1 << width) - 1) << from_bit)
    if to_bit > from_bit:
        bits *= np.uint8(1 << to_bit - from_bit)
    elif to_bit < from_bit:
        bits //= np.uint8(1 << from_bit - to_bit)
    return bits
