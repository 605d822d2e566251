import struct

import numpy as np
import pytest

from tests.cases import without_guards
from wdsl import verify
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend, Dot4, Job, Target, Timing
from wdsl.model.tensors import GUARD_BYTES
from wdsl.planning.lower import lower
from wdsl.verify.dot4 import reference

WORD = 2**32


def by_the_definition(variant, lane, seed, steps):
    def lowbias32(word):
        word = (word ^ word >> 16) * 0x7FEB352D % WORD
        word = (word ^ word >> 15) * 0x846CA68B % WORD
        return word ^ word >> 16

    x = lowbias32(lane ^ seed)
    y, total = x ^ 0x5BD1E995, lowbias32(x)
    for step in range(steps):
        rotated = (y << 7 | y >> 25) % WORD
        if variant == "alu":
            x = (0x9E3779B1 * x + rotated) % WORD
            y = ((y ^ x) + step) % WORD
        else:
            signed = struct.unpack("8b", struct.pack("<2I", x, y))
            total = (total + sum(signed[i] * signed[i + 4] for i in range(4))) % WORD
            x = (0x9E3779B1 * x + total) % WORD
            y = rotated ^ (total + step) % WORD
    return x ^ y if variant == "alu" else total ^ x ^ y


@pytest.mark.parametrize("variant", ["alu", "emulated"])
def test_the_reference_follows_the_definition(variant):
    lanes = [0, 1, 255, 2**20 - 1, 2**32 - 1]
    computed = reference(variant, np.array(lanes, np.uint32), 0xF2468ACE, 100)
    assert computed.tolist() == [by_the_definition(variant, lane, 0xF2468ACE, 100) for lane in lanes]


def target(backend="opencl", vendor="nvidia"):
    return Target(backend=backend, name="a GPU", type="gpu", vendor=vendor, features=("vulkan_1_2",))


class Simulated:
    """Computes every lane on the host, then lets `spoil` at the output with its guard bands."""

    def __init__(self, case, spoil, seed_step):
        self._case, self._spoil, self._seed_step = case, spoil, seed_step
        self.seeds = []

    def load(self, operands):
        self._seed, self._storage = int(operands["seed"][0]), operands["c"].copy()

    def run(self, calls):
        for _ in range(calls):
            self.seeds.append(self._seed)
            self._seed = (self._seed + self._seed_step) % WORD
        lanes, before = np.arange(self._case.lanes, dtype=np.uint32), self._storage.copy()
        without_guards(self._storage)[:] = reference(
            self._case.variant, lanes, self.seeds[-1], self._case.steps
        )
        self._spoil(self._storage, before)
        return Timing(1.0)

    def read(self, name):
        return self._storage


def three_calls(spoil=lambda storage, before: None, lanes=50_000, seed_step=0x9E3779B9, steps=90):
    case = Dot4(variant="emulated", lanes=lanes, steps=steps, backend=Backend("opencl"))
    verifier = verify.verifier(Job(case, lower(case, target()), target()))
    runnable = Simulated(case, spoil, seed_step)
    runnable.load(verifier.operands)
    runnable.run(3)
    return verifier.bounded_pass(runnable, 3).fault, runnable.seeds


@pytest.mark.parametrize("lanes", [1, 2, 1026, 1027, 50_000])
def test_right_lanes_pass_with_the_seed_of_the_last_call(lanes):
    assert three_calls(lanes=lanes) == (None, [(0x2468ACE + run * 0x9E3779B9) % WORD for run in range(3)])


def test_a_stale_output_fails_in_both_ends_and_1024_other_lanes():
    assert three_calls(seed_step=0)[0].startswith("1,026 of 1,026 checked lanes are wrong")


@pytest.mark.parametrize(
    ("first", "count", "words"),
    [
        (0, 1, "lane 0 is"),
        (49_999, 1, "lane 49999 is"),
        (12_800, 256, "lane 128"),
        (50_000, 1, "outside its output"),
        (-1, 1, "outside its output"),
    ],
)
def test_a_flipped_bit_is_found(first, count, words):
    def flip(storage, before):
        storage[GUARD_BYTES // 4 + first :][:count] ^= 1

    assert words in three_calls(flip)[0]


def test_every_lane_is_compared_where_that_is_cheap():
    def flip(storage, before):
        without_guards(storage)[31_337] ^= 1

    assert "1 of 50,000 checked lanes" in three_calls(flip, steps=3)[0]


@pytest.mark.parametrize(("idle_call", "fault"), [(None, None), (2, "fresh pass, call 2: 1 of ")])
def test_each_fresh_call_must_write_every_lane(idle_call, fault):
    def forget(storage, before):
        if len(runnable.seeds) == idle_call:
            without_guards(storage)[31_337] = without_guards(before)[31_337]

    case = Dot4(variant="emulated", lanes=50_000, steps=90, backend=Backend("opencl"))
    runnable = Simulated(case, forget, 0x9E3779B9)
    check = verify.verifier(Job(case, lower(case, target()), target())).fresh_pass(runnable, 2)
    assert runnable.seeds[0] == check.seed
    assert check.fault.startswith(fault) if fault else check.fault is None


def test_any_one_unwritten_lane_is_found():
    def forget(storage, before):
        without_guards(storage)[31_337] = without_guards(before)[31_337]

    assert "1 of all 50,000 were never written" in three_calls(forget)[0]


@pytest.mark.parametrize(
    ("variant", "device", "reason"),
    [
        ("amd", target(), "vendor == 'amd'"),
        ("nvidia", target(vendor="amd"), "vendor == 'nvidia'"),
        ("nvidia", target("vulkan"), "vulkan has no kernel for dot4's nvidia variant"),
        ("khr", target("vulkan"), "VK_KHR_shader_integer_dot_product"),
    ],
)
def test_a_variant_of_another_platform_is_skipped(variant, device, reason):
    with pytest.raises(UnavailableError, match=reason):
        lower(Dot4(variant=variant, backend=Backend(device.backend)), device)
