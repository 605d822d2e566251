"""The path that CUDA, HIP, Metal and SYCL take, driven with no GPU: by ggml's Vulkan backend, and by BLAS."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import wdsl
from tests.harness import missing
from wdsl.api.devices import devices
from wdsl.backends.peers.ggml.finding import find_build

LOADABLE = "void *ggml_backend_vk_reg(void); void *ggml_backend_init(void) { return ggml_backend_vk_reg(); }"


def run(text):
    return wdsl.run(wdsl.loads(f"rounds = 1; reps = 2; inner = 3; warmup = 1\n{text}")).results


@pytest.fixture
def disguised(ggml_vulkan, tmp_path, monkeypatch):
    """Make a build whose only backend is Vulkan's under WebGPU's name, with the entry of GGML_BACKEND_DL."""
    if not shutil.which("cc"):
        missing("ggml", "there is no C compiler")
    module = find_build(None).module_files("vulkan")[0]
    for file in module.parent.glob("lib*"):
        if file.name.startswith("libggml-base"):
            shutil.copy(file, tmp_path, follow_symlinks=False)
        elif not file.name.startswith("libggml"):
            (tmp_path / file.name).symlink_to(file)
    (source := tmp_path / "entry.c").write_text(LOADABLE)
    linked = (module, f"-Wl,-rpath,{module.parent}")
    subprocess.run(
        ["cc", "-shared", "-fPIC", source, *linked, "-o", tmp_path / "libggml-webgpu.so"], check=True
    )
    monkeypatch.setenv("WDSL_GGML_LIB", str(tmp_path))
    # ggml hides a software device unless this names it, and lavapipe's matrix shaders have a fault.
    monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("GGML_VK_DISABLE_COOPMAT", "1")


@pytest.mark.usefixtures("disguised")
def test_the_trials_find_the_arithmetic_of_each_shader(ggml_vulkan):
    results = run("""
        matmul t {
          backend = ggml(device = webgpu)
          case { shape = 40x1x256; a = f16; b = f32 }
          case { shape = 40x13x256; a = f16; b = f32; acc = [auto, f32] }
          case { shape = 40x13x256; a = bf16 }
          case { shape = 40 x [1, 13] x 256; a = q6_K }
        }""")
    assert [(result.status, result.reason) for result in results] == [("ok", None)] * 6
    found = [(result.plan.mul, result.plan.acc) for result in results]
    assert found[:4] == [("f32", "f32"), ("f16", "f16"), ("f16", "f32"), ("bf16", "f32")]
    assert found[4] in [("f32", "f32"), ("i8", "f32")]
    assert found[5] in [("f16", "f16"), ("i8", "f32")]


@pytest.mark.usefixtures("disguised")
def test_experts_with_a_bias():
    (result,) = run("""
        matmul t {
          shape = 20x3x64; a = f16; b = f32; experts = 4; used = 2; bias = true
          backend = ggml(device = webgpu)
        }""")
    assert (result.status, result.plan.kernel, result.plan.mul) == ("ok", "mul_mat_id_webgpu", "f32")


@pytest.mark.usefixtures("disguised")
def test_what_the_device_does_not_do_is_a_skip():
    stated, absent, repacked = run("""
        matmul t {
          shape = 40x1x256; a = f16; b = f32
          case { backend = ggml(device = webgpu); mul = tf32 }
          case { backend = ggml(device = webgpu, gpu = 7) }
          case { backend = ggml(device = webgpu, repack = true) }
        }""")
    assert stated.reason == "ggml's mul_mat_webgpu has mul = f32 here, not tf32"
    assert absent.reason.startswith("ggml has no device 7")
    assert repacked.reason == "ggml does not repack f16 at 40x1x256 on this device"


@pytest.mark.usefixtures("disguised")
def test_all_and_the_list_of_devices_take_what_the_build_has():
    rows = wdsl.plan_rows(wdsl.loads("matmul t { shape = 8x8x32; backend = ggml(device = all) }"))
    assert [str(row.entry.case.backend) for row in rows] == ["ggml(device = webgpu, gpu = 0)"]
    offers = {offer.backend.device: offer for offer in devices(["ggml"])}
    assert list(offers) == ["cpu", "vulkan", "cuda", "webgpu"]
    assert offers["cuda"].reason.endswith(
        "has no cuda backend (it has webgpu); build ggml or llama.cpp with -DGGML_CUDA=ON"
    )


@pytest.mark.usefixtures("ggml_vulkan")
def test_blas_is_a_device_on_the_cpu():
    if not list(Path(os.environ.get("WDSL_GGML_LIB", "")).glob("*ggml-blas*")):
        pytest.skip("this ggml has no BLAS backend")
    results = run(
        "matmul t { shape = 40x33x256; a = [f32, q4_K]; backend = ggml(device = blas, threads = 2) }"
    )
    found = [(each.status, each.plan.mul, each.plan.acc, each.plan.threads) for each in results]
    assert found == [("ok", "f32", "f32", 2)] * 2
