"""The makers' own libraries pack checkpoints, and their decoders give the same weights as ours.

It needs compressed-tensors, transformers, gptqmodel, auto-gptq, autoawq and nvidia-modelopt, on the CPU.
"""

import importlib.util
import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from wdsl.formats.files import contents

pytestmark = pytest.mark.heavy
M, K = 256, 512


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    with torch.no_grad():
        yield torch


def packer(monkeypatch, name):
    """Import a module without its package's models, which no longer load beside today's transformers."""
    package = name.partition(".")[0]
    spec = importlib.util.find_spec(package) or pytest.skip(f"{package} is not installed")
    monkeypatch.setitem(sys.modules, package, importlib.util.module_from_spec(spec))
    return importlib.import_module(name)


def ours(folder, tensors, config=None, **outside):
    """Save a module called `proj`, and read it."""
    save_file = pytest.importorskip("safetensors.torch").save_file
    save_file({name: each.contiguous() for name, each in tensors.items()}, folder / "model.safetensors")
    if config:
        (folder / "config.json").write_text(json.dumps({"quantization_config": config, **outside}))
    return contents.read(folder, "proj").values()


def assert_same(found, theirs, roundings=0):
    """A decoder of 16 bits rounds the exact weights. NVFP4's three factors round in more than one order."""
    rounded = theirs.new_tensor(found.reshape(theirs.shape)).float().numpy()
    assert np.count_nonzero(rounded) > rounded.size / 2
    np.testing.assert_allclose(rounded, theirs.float().numpy(), rtol=roundings * 2**-24, atol=0)


def on_a_grid(torch, bits, group, symmetric, least_zero=0):
    """Give a layer whose weights are on a grid, with its scales and zero points as [m, groups]."""
    layer, group = torch.nn.Linear(K, M, bias=False), K if group == -1 else group
    scales = (torch.rand(M, K // group) / 100 + 0.01).half().float()
    zeros = torch.randint(least_zero, 2**bits, scales.shape)
    zeros = torch.full_like(zeros, 2**bits // 2) if symmetric else zeros
    levels = torch.randint(0, 2**bits, (M, K)) - zeros.repeat_interleave(group, 1)
    layer.weight.copy_(levels * scales.repeat_interleave(group, 1))
    return layer, scales, zeros, torch.arange(K, dtype=torch.int32) // group


@pytest.mark.parametrize("version", ["gptq", "gptq_v2"])
@pytest.mark.parametrize(("bits", "group", "sym"), [(4, 128, True), (4, 32, False), (8, -1, True)])
def test_gptqmodel(torch, tmp_path, version, bits, group, sym):
    gptqmodel = pytest.importorskip("gptqmodel")
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear
    from gptqmodel.utils.model import convert_gptq_v2_to_v1_format_module

    layer, scales, zeros, g_idx = on_a_grid(torch, bits, group, sym)
    config = gptqmodel.QuantizeConfig(bits=bits, group_size=group, sym=sym, desc_act=False, format=version)
    config.meta_set_versionable("quantizer", [f"gptqmodel:{gptqmodel.__version__}"])
    packed = TorchLinear(bits, group, sym, False, K, M)
    packed.pack_original(layer, scales, zeros, g_idx)
    packed.post_init()
    theirs = packed.dequantize_weight().T
    if version == "gptq":
        convert_gptq_v2_to_v1_format_module(packed, config)
    found = ours(tmp_path, packed.state_dict(prefix="proj."), config.to_dict())
    assert_same(found, theirs)
    assert_same(found, layer.weight)


@pytest.mark.parametrize(("bits", "group", "sym"), [(4, 128, True), (4, 64, False), (8, -1, True)])
def test_autogptq(torch, tmp_path, monkeypatch, bits, group, sym):
    makers = packer(monkeypatch, "auto_gptq.nn_modules.qlinear.qlinear_cuda_old")
    from transformers import GPTQConfig, pytorch_utils  # noqa: F401 (AutoGPTQ takes it to be loaded)

    layer, scales, zeros, g_idx = on_a_grid(torch, bits, group, sym, least_zero=1)
    packed = makers.QuantLinear(bits, group, K, M, bias=False)
    packed.pack(layer, scales, zeros.float(), g_idx)
    config = json.loads(GPTQConfig(bits, group_size=group, sym=sym).to_json_string(use_diff=False))
    found = ours(tmp_path, packed.state_dict(prefix="proj."), config)
    assert_same(found, packed(torch.eye(K)).T)
    assert_same(found, layer.weight)


@pytest.mark.parametrize("group", [32, 128])
def test_autoawq(torch, tmp_path, monkeypatch, group):
    makers = packer(monkeypatch, "awq.modules.linear.gemm")
    from transformers import AwqConfig

    layer, scales, zeros, _ = on_a_grid(torch, 4, group, symmetric=False)
    packed = makers.WQLinear_GEMM.from_linear(layer, 4, group, scales=scales.T, zeros=zeros.T)
    found = ours(tmp_path, packed.state_dict(prefix="proj."), AwqConfig(group_size=group).to_dict())
    assert_same(found, makers.dequantize_gemm(packed.qweight, packed.qzeros, packed.scales, 4, group).T)
    assert_same(found, layer.weight)


@pytest.mark.parametrize(
    "preset",
    ["W4A16", "W4A16_ASYM", "W8A8", "FP8", "FP8_DYNAMIC", "FP8_BLOCK", "MXFP4A16", "NVFP4A16", "NVFP4"],
)
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_compressed_tensors(torch, tmp_path, preset, dtype):
    makers = pytest.importorskip("compressed_tensors.quantization")
    from compressed_tensors.compressors import ModelCompressor
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    model = torch.nn.ModuleDict({"proj": torch.nn.Linear(K, M, bias=False, dtype=getattr(torch, dtype))})
    makers.apply_quantization_config(model, makers.QuantizationConfig(config_groups={preset: ["Linear"]}))
    layer, overall = model.proj, None
    rows, columns = (*layer.weight_scale.shape, 1)[:2]
    covered = layer.weight.reshape(rows, M // rows, columns, K // columns)
    if hasattr(layer, "weight_global_scale"):
        overall = layer.weight_global_scale.copy_(generate_gparam(covered.min(), covered.max()))
    extremes = covered.amin((1, 3)), covered.amax((1, 3))
    scales, zeros = calculate_qparams(*extremes, layer.quantization_scheme.weights, overall)
    layer.weight_scale.copy_(scales.reshape(layer.weight_scale.shape))
    if hasattr(layer, "weight_zero_point"):
        layer.weight_zero_point.copy_(zeros.reshape(layer.weight_zero_point.shape))
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    (tmp_path / "config.json").write_text("{}")
    compressor.update_config(tmp_path)
    found = ours(tmp_path, model.state_dict())
    compressor.decompress_model(model)
    assert_same(found, model.proj.weight)


@pytest.mark.parametrize(
    ("block", "scale_fmt", "stack"),
    [((128, 128), "float", ()), ((128, 128), "ue8m0", ()), ((128, 128), "float", (3,)), (None, "float", ())],
)
def test_fp8_of_transformers(torch, tmp_path, block, scale_fmt, stack):
    transformers = pytest.importorskip("transformers")
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    config = transformers.FineGrainedFP8Config(weight_block_size=block, scale_fmt=scale_fmt)
    quantizer = SimpleNamespace(quantization_config=config)
    tensors = Fp8Quantize(quantizer).convert({"proj" if stack else "proj.weight": torch.randn(*stack, M, K)})
    theirs = Fp8Dequantize(quantizer)._dequantize_one(*tensors.values(), torch.float32)
    assert_same(ours(tmp_path, tensors, config.to_dict()), theirs)


def test_mxfp4_of_transformers(torch, tmp_path):
    """Its packers need a GPU, so ModelOpt's packs for gpt-oss's decoder and DeepSeek's."""
    transformers = pytest.importorskip("transformers")
    makers = pytest.importorskip("modelopt.torch.quantization.qtensor")
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    packed, scales = makers.MXFP4QTensor.quantize(torch.randn(3, M, K), 32)
    blocks, scales = packed._quantized_data.reshape(3, M, -1, 16), scales.reshape(3, M, -1)
    found = ours(
        tmp_path, {"proj_blocks": blocks, "proj_scales": scales}, transformers.Mxfp4Config().to_dict()
    )
    assert_same(found, convert_moe_packed_tensors(blocks, scales, dtype=torch.float32).transpose(1, 2))

    weight, scale = blocks[0].reshape(M, -1).view(torch.int8), scales[0].view(torch.float8_e8m0fnu)
    config = transformers.FineGrainedFP8Config(scale_fmt="ue8m0").to_dict()
    found = ours(tmp_path, {"proj.weight": weight, "proj.scale": scale}, config, expert_dtype="fp4")
    assert_same(found, Fp8Dequantize(None)._dequantize_one(weight, scale, torch.float32))


def test_nvfp4_of_modelopt(torch, tmp_path):
    makers = pytest.importorskip("modelopt.torch.quantization.qtensor")
    from modelopt.torch.export.convert_hf_config import convert_hf_quant_config_format

    packed, scales, overall = makers.NVFP4QTensor.quantize(torch.randn(M, K), 16)
    tensors = {
        "proj.weight": packed._quantized_data,
        "proj.weight_scale": scales,
        "proj.weight_scale_2": overall,
    }
    config = convert_hf_quant_config_format({"quantization": {"quant_algo": "NVFP4", "group_size": 16}})
    theirs = packed.dequantize(torch.float32, scale=scales, double_scale=overall, block_sizes={-1: 16})
    assert_same(ours(tmp_path, tensors, config), theirs, roundings=3)
