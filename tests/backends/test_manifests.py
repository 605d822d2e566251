"""Every matmul kernel of our own, for every type that its manifest row lists, at ragged shapes."""

import random
from contextlib import suppress

import pytest
from msgspec.structs import replace

from tests.cases import matmul, thinned
from tests.harness import assert_correct, job_for, target_of
from wdsl import catalog
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES, QUANTIZED
from wdsl.hardware.cpu.features import FEATURES as CPU_FEATURES
from wdsl.hardware.cuda.discovery import features as cuda_features
from wdsl.model import Backend

OURS = [name for name, info in catalog.backends().items() if not info.peer]
CODED = [name for name, block in BLOCK_FORMATS.items() if block.encodable]
REGIMES = [(67, 1), (83, 13), (139, 77)]


def ragged_k(a):
    return (
        {1: 224, 32: 224, 64: 192, 128: 384, 256: 768}[QUANTIZED[a].block_values] if a in QUANTIZED else 203
    )


def rows():
    """Each row takes a different few of the formats, and the rest are heavy."""
    for backend in OURS:
        matmuls = [kernel for kernel in catalog.manifest(backend).kernels if kernel.kind == "matmul"]
        for row, (kernel, types) in enumerate((each, types) for each in matmuls for types in each.types):
            for place, a in enumerate(types.names("a")):
                mul = a if types.mul == "a" else types.mul
                name = f"{backend}-{kernel.name}-{a}-{mul}-{types.acc}"
                step = 1 if a not in QUANTIZED else 7 if a not in CODED else 1 if backend == "cpu" else 3
                marks = [pytest.mark.heavy] * ((row + place) % step > 0)
                yield pytest.param(backend, kernel, types, a, mul, id=name, marks=marks)


def kernel_for(case, kernel=None):
    with suppress(UnavailableError):
        return job_for(case, kernel).plan.kernel
    return None


def one_for_each_tiling(cases, kernel, rng):
    """A software device takes a second to compile each shape, and most get the same parameters."""
    alike = {}
    for case in cases:
        alike.setdefault(str(job_for(case, kernel.name).plan.params), []).append(case)
    return [rng.choice(each) for each in alike.values()]


def known_features(backend):
    """All that a backend's probe can report, on any device."""
    if backend in ("cpu", "iree"):
        return set(CPU_FEATURES)
    if backend in ("vulkan", "ggml"):
        target_of("vulkan")
        from wdsl.hardware.vulkan import discovery, extensions

        named = {*discovery._CORE_FEATURES, *discovery._FEATURES_1_1, *discovery._FEATURES_1_2}
        named |= {name for layout in extensions.FEATURE_LAYOUTS for name in layout.members}
        more = {"whole_coopmat2", "fp16_va"} if backend == "ggml" else {"known_fragments"}
        return named | more | {"vulkan_1_2", "vulkan_1_3"}
    opencl = {"fp16", *cuda_features(90)}  # The two share their manifests, though only CUDA has mma_f8.
    cuda = {name: set(cuda_features(90)) for name in ("cuda", "torch", "humming")}
    return {"opencl": opencl, "clblast": opencl, "sycl": {"fp64", "gpu"}, **cuda}.get(backend, set())


def what_the_device_lacks(target, kernel, types, case):
    """The only excuses for a row that fits no case: a real feature, or a cooperative matrix of its types."""
    required = {*kernel.requires, *types.requires}
    assert required <= known_features(target.backend)
    if lacking := required.difference(target.features):
        return f"{target.name} lacks {', '.join(sorted(lacking))}"
    with pytest.raises(UnavailableError, match=r"lists no .*cooperative matrix") as refusal:
        job_for(case, kernel.name)
    return str(refusal.value)


@pytest.mark.parametrize("backend", catalog.backends())
def test_every_required_feature_is_one_that_a_device_can_have(backend):
    rows = [row for kernel in catalog.manifest(backend).kernels for row in (kernel, *kernel.types)]
    assert {feature for row in rows for feature in row.requires} <= known_features(backend)


@pytest.mark.parametrize("backend", OURS)
def test_the_table_of_backends_lists_every_limit_that_a_device_reports(backend):
    assert set(target_of(backend).limits) == set(catalog.backends()[backend].limits)


@pytest.mark.parametrize("fault", [{"requires": ("avx22",)}, {"when": ("m < 0",)}])
def test_a_row_that_no_device_could_run_fails_and_is_not_skipped(monkeypatch, fault):
    types = catalog.Types("f32", "f32", a="f32")
    kernel = catalog.Kernel(name="faulty", path="generic", types=(types,), **fault)
    monkeypatch.setattr(catalog, "manifest", lambda backend: catalog.Manifest((kernel,)))
    with pytest.raises((AssertionError, pytest.skip.Exception)) as outcome:
        test_every_row_is_right("cpu", kernel, types, "f32", "f32")
    assert outcome.type is AssertionError


@pytest.mark.parametrize(("backend", "kernel", "types", "a", "mul"), list(rows()))
def test_every_row_is_right(backend, kernel, types, a, mul):
    """In each regime where its path would choose it; a row that others always beat, wherever it fits."""
    usual = matmul(1, 1, ragged_k(a), a)
    fields = {"backend": Backend(backend, path=kernel.path), "mul": mul, "acc": types.acc}
    for operand in "bc":
        allowed = types.names(operand, a) or [getattr(usual, operand)]
        fields[operand] = getattr(usual, operand) if getattr(usual, operand) in allowed else allowed[0]
    cases = [matmul(m, n, usual.k, a, **fields) for m, n in REGIMES]
    fitting = [case for case in cases if kernel_for(case, kernel.name)]
    if not fitting:
        fitting = [
            case
            for m, n in [(72, 1), (72, 3), (136, 72)]
            if kernel_for(case := matmul(m, n, 256, a, **fields), kernel.name)
        ]
    if not fitting:
        pytest.skip(what_the_device_lacks(target_of(backend), kernel, types, cases[-1]))
    chosen = [case for case in fitting if kernel_for(case) == kernel.name] or fitting[-1:]
    if target_of(backend).type == "software" and a not in ("f32", "f16", "i8"):
        chosen = one_for_each_tiling(chosen, kernel, random.Random(f"{a} {mul} {types.acc}"))
    for case in chosen:
        try:
            plan = assert_correct(case, kernel.name)
        except UnavailableError as error:
            if not kernel.requires and not types.requires:
                raise
            pytest.skip(str(error))
        assert (plan.kernel, plan.path, plan.mul, plan.acc) == (kernel.name, kernel.path, mul, types.acc)


@pytest.mark.parametrize("backend", OURS)
def test_every_usual_type_has_a_kernel_in_every_regime_on_every_path_that_takes_it(backend):
    target = target_of(backend)
    for a in [*QUANTIZED, "f32", "f16", "bf16", "i8"]:
        for path in [None, *catalog.backends()[backend].paths]:
            cases = [matmul(m, n, ragged_k(a), a, backend=Backend(backend, path=path)) for m, n in REGIMES]
            planned = [kernel_for(case) is not None for case in cases]
            assert all(planned) or (path and not any(planned)), (target.name, a, path, planned)


def random_case(rng, backend):
    a = rng.choice([*CODED[:: rng.choice([3, 4, 5])], *(name for name in PLAIN_TYPES if name != "i32")])
    m, n = rng.randint(1, 150), rng.choice([1, rng.randint(2, 9), rng.randint(10, 150)])
    fields = {"backend": backend, "batch": rng.choice([1, 1, 3]), "seed": rng.randint(1, 99)}
    fields |= {"alpha": rng.choice([1.0, 1.0, 2.0, -1.0]), "beta": rng.choice([0.0, 0.0, 1.0, -2.0])}
    if a in BLOCK_FORMATS:
        return matmul(m, n, rng.randint(1, 5) * BLOCK_FORMATS[a].block_values, a, **fields)
    if PLAIN_TYPES[a].integer:
        fields["b"] = rng.choice(["i8", "u8"])
    elif a != "f64":
        fields |= {"b": rng.choice([a, a, "f32"]), "c": rng.choice(["f32", "f32", "f16", "bf16"])}
    layout, pad = rng.choice(["nn", "nt", "tn", "tt"]), rng.choice([0, 1, 8])
    return matmul(m, n, rng.randint(1, 400), a, layout=layout, pad=pad, **fields)


@pytest.mark.parametrize("seed", thinned(range(24), 2))
@pytest.mark.parametrize("backend", OURS)
def test_random_shapes_layouts_and_types(backend, seed):
    rng = random.Random(f"{backend} {seed}")
    case = random_case(rng, backend)
    if case.a == "f64" and not kernel_for(case):
        pytest.skip("this device has no f64")
    on_paths = [
        replace(case, backend=Backend(backend, path=path)) for path in catalog.backends()[backend].paths
    ]
    assert kernel_for(case), f"no kernel for {case}"
    assert_correct(rng.choice([each for each in on_paths if kernel_for(each)]))
