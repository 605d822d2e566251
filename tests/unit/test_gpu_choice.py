"""Which GPU a case and its baseline get, on made-up machines that have several."""

import ctypes
from types import SimpleNamespace

import pynvml
import pytest
from msgspec.structs import replace

import wdsl
from tests.unit.test_vulkan_plans import H100
from wdsl.base.errors import UnavailableError
from wdsl.hardware.cuda import visible as cuda
from wdsl.hardware.device_order import best_first
from wdsl.hardware.host_target import host_target
from wdsl.hardware.vulkan.visibility import visible
from wdsl.model import Backend
from wdsl.model.target import uuid_text
from wdsl.planning.rows import choose_target, plan_workloads
from wdsl.runner.workers.gpu_watch import GpuWatch


def card(name, vendor, number, driver="its own", **fields):
    uuid = uuid_text(bytes([number] * 16))
    return replace(H100, name=name, vendor=vendor, uuid=uuid, driver=driver, **fields)


IRIS = card("Iris Xe", "intel", 1, integrated=True, features=(*H100.features, "one more"))
FIRST, SECOND = (card("H100", "nvidia", number) for number in (2, 3))
RADEON, OTHER_RADEON = (card("Radeon", "amd", number, "radv") for number in (4, 5))
AMDVLK = replace(RADEON, driver="amdvlk", features=RADEON.features[:-1])
LAVAPIPE = card("llvmpipe", "mesa", 6, type="software")


def numbered(*targets, backend="vulkan", family=None):
    return [replace(each, index=place, backend=backend, family=family) for place, each in enumerate(targets)]


def uuids(targets):
    return [target.uuid for target in targets]


@pytest.fixture(autouse=True)
def cuda_sees(monkeypatch):
    """Sets the cards that a stand-in for CUDA's driver lists; at first there is no driver."""
    for name in ("CUDA", "HIP", "ROCR", "GGML_VK"):
        monkeypatch.delenv(f"{name}_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("ZE_AFFINITY_MASK", raising=False)

    def missing():
        raise UnavailableError("there is no CUDA driver")

    def sees(*cards):
        def answer(place, content):
            ctypes.memmove(place, bytes(content), len(bytes(content)))
            return 0

        library = SimpleNamespace(
            cuInit=lambda flags: 0 if cards else 100,
            cuDeviceGetCount=lambda count: answer(count, ctypes.c_int(len(cards))),
            cuDeviceGet=lambda device, index: answer(device, ctypes.c_int(index)),
            cuDeviceGetUuid_v2=lambda uuid, at: answer(uuid, bytes.fromhex(cards[at].uuid.replace("-", ""))),
        )
        monkeypatch.setattr(cuda, "_library", lambda: library)

    monkeypatch.setattr(cuda, "_library", missing)
    return sees


def test_discrete_gpus_come_first_and_a_cards_second_driver_last():
    assert best_first([LAVAPIPE, IRIS, AMDVLK, RADEON, FIRST]) == [FIRST, RADEON, IRIS, AMDVLK, LAVAPIPE]


def test_nvidias_cards_are_numbered_as_cuda_numbers_them(cuda_sees):
    cuda_sees(SECOND, FIRST)
    assert best_first([FIRST, SECOND]) == [SECOND, FIRST]


def test_ranks_get_each_discrete_card_once():
    targets = numbered(IRIS, RADEON, AMDVLK, OTHER_RADEON)
    assert [choose_target(Backend("vulkan"), targets, rank).index for rank in range(4)] == [1, 3, 1, 3]


def test_cards_that_one_driver_gives_one_uuid_are_still_two():
    assert choose_target(Backend("vulkan"), numbered(RADEON, RADEON), 1).index == 1


@pytest.mark.parametrize(
    ("value", "seen", "left"),
    [("1", [SECOND], [SECOND]), ("GPU-0202", [FIRST], [FIRST]), ("7", [], []), ("", [], []), ("-1", [], [])],
)
def test_vulkan_keeps_to_the_cards_that_cuda_may_use(monkeypatch, cuda_sees, value, seen, left):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    cuda_sees(*seen)
    assert uuids(visible(numbered(FIRST, SECOND, RADEON))) == uuids([*left, RADEON])


def test_ggmls_variable_goes_by_the_loaders_numbers(monkeypatch):
    monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", "2,0")
    assert [target.index for target in visible(numbered(IRIS, FIRST, SECOND))] == [0, 2]


@pytest.mark.parametrize(
    ("name", "cards"),
    [
        ("CUDA_VISIBLE_DEVICES", (FIRST, SECOND)),
        ("HIP_VISIBLE_DEVICES", (RADEON, OTHER_RADEON)),
        ("ROCR_VISIBLE_DEVICES", (RADEON, OTHER_RADEON)),
        ("ZE_AFFINITY_MASK", (card("Arc", "intel", 7), card("Arc", "intel", 8))),
    ],
)
def test_a_card_that_may_be_another_jobs_is_not_guessed_at(monkeypatch, name, cards):
    monkeypatch.setenv(name, "1")
    with pytest.raises(UnavailableError, match=f"{name}=1 allows 1 of 2 GPUs.*GGML_VK_VISIBLE_DEVICES"):
        visible(numbered(*cards))
    assert len(visible(numbered(cards[0], replace(cards[1], integrated=True)))) == 2
    monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", "1")
    assert uuids(visible(numbered(*cards))) == uuids(cards[1:])


def planned(fields, device=None, own_baselines=False, **machine):
    workload = wdsl.loads(f"matmul x {{ shape = 64x64x64; {fields} }}")
    workload = replace(workload, source=replace(workload.source, device=device))
    return plan_workloads([workload], lambda backend, ranks: machine[backend.name], own_baselines)


def test_all_takes_each_card_once_and_a_number_still_reaches_its_second_driver():
    vulkan = numbered(RADEON, IRIS, AMDVLK)
    assert [row.job.target for row in planned("backend = vulkan(device = all)", vulkan=vulkan)] == vulkan[:2]
    assert planned("backend = vulkan(device = 2)", vulkan=vulkan)[0].job.target.driver == "amdvlk"


@pytest.mark.parametrize(("backend", "device"), [("vulkan(device = all)", None), ("vulkan", "1")])
def test_a_baseline_runs_on_its_cases_card(backend, device):
    machine = {"vulkan": numbered(FIRST, SECOND), "cublas": numbered(SECOND, FIRST, backend="cublas")}
    rows = planned(f"backend = {backend}; baseline = cublas", device, **machine)
    cases = [row for row in rows if not row.is_baseline]
    assert cases[-1].job.target.uuid == SECOND.uuid
    assert all(row.job.target.uuid == rows[row.baseline_index].job.target.uuid for row in cases)


def test_the_old_side_of_ab_takes_no_option_from_the_new():
    old, new = planned(
        "backend = vulkan(device = 1); baseline = vulkan", None, True, vulkan=numbered(FIRST, SECOND)
    )
    assert (old.job.target.uuid, new.job.target.uuid) == (FIRST.uuid, SECOND.uuid)
    old, _ = planned(
        "backend = numpy(threads = 1); baseline = numpy", None, True, numpy=[host_target("numpy")]
    )
    assert old.job.case.backend == Backend("numpy")


@pytest.mark.parametrize("device", [None, "1"])
def test_the_sides_of_ab_share_a_card_that_neither_chose(device):
    machine = {"vulkan": numbered(FIRST, SECOND), "cublas": numbered(SECOND, FIRST, backend="cublas")}
    old, new = planned("backend = vulkan; baseline = cublas", device, True, **machine)
    assert old.job.target.uuid == new.job.target.uuid


def test_a_baseline_on_ggmls_cuda_runs_on_its_cases_card():
    machine = {
        "vulkan": numbered(FIRST, SECOND),
        "ggml": numbered(SECOND, FIRST, backend="ggml", family="cuda"),
    }
    baseline, _ = planned("backend = vulkan; baseline = ggml(device = cuda)", **machine)
    assert baseline.job.case.backend == Backend("ggml", "cuda", 1)


def test_a_baseline_that_lacks_the_card_is_skipped_unless_it_states_another():
    machine = {"cublas": numbered(FIRST, SECOND, backend="cublas"), "vulkan": numbered(SECOND)}
    baseline, _ = planned("backend = cublas; baseline = vulkan", **machine)
    assert baseline.job is None
    assert baseline.reason.endswith("is known to be the case's H100; state the baseline's `device`")
    assert planned("backend = cublas; baseline = vulkan(device = 0)", **machine)[0].job


def test_without_a_uuid_the_only_card_of_its_kind_serves():
    apu = card("Ryzen", "amd", 9, integrated=True)
    others = (replace(each, uuid="", name=f"gfx{number}") for number, each in enumerate([FIRST, apu, RADEON]))
    machine = {"vulkan": numbered(RADEON, apu), "clblast": numbered(*others, backend="clblast")}
    assert planned("backend = vulkan; baseline = clblast", **machine)[0].job.target.name == "gfx2"


def test_a_baseline_is_left_to_follow_each_rank():
    machine = {"vulkan": numbered(FIRST, SECOND), "cublas": numbered(FIRST, SECOND, backend="cublas")}
    baseline, _ = planned("ranks = 2; backend = vulkan; baseline = cublas", **machine)
    assert baseline.job.case.backend == Backend("cublas")


def test_clocks_are_those_of_the_card_with_the_uuid(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", {f"GPU-{SECOND.uuid}": 1410}.get)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCurrentClocksEventReasons", lambda handle: 0x24)
    monkeypatch.delattr(pynvml, "nvmlDeviceGetCurrentClocksThrottleReasons", raising=False)
    for name in ("nvmlDeviceGetClockInfo", "nvmlDeviceGetMaxClockInfo"):
        monkeypatch.setattr(pynvml, name, lambda handle, clock: handle)
    state = GpuWatch(SECOND).state()
    assert (state["clock_mhz"], state["throttle"]) == (1410, ["heat", "power cap"])
