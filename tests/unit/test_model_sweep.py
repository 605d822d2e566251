"""The workload of `wdsl model`: fallbacks, sizes, caches and real weights."""

from pathlib import Path

import pytest

import wdsl
from wdsl.importers.models.layers import Layer, Model
from wdsl.importers.models.sweep import sweep_text
from wdsl.importers.models.variants import format_named, variant

ROUTED = {"experts": 8, "used": 2}
MODEL = Model(
    name="small",
    origin="a test",
    table_weights=1000 * 512,
    layers=(
        Layer(name="q", m=512, k=512, calls=3, a="bf16"),
        Layer(name="o", m=512, k=512, calls=3, a="bf16"),
        Layer(name="router", m=8, k=512, calls=3, a="bf16"),
        Layer(name="experts.up", m=96, k=512, calls=3, a="bf16", bias=True, **ROUTED),
        Layer(name="experts.down", m=512, k=96, calls=3, a="bf16", b_per="slot", **ROUTED),
        Layer(name="odd", m=512, k=40, a="bf16"),
        Layer(name="head", m=1000, k=512, a="bf16", is_head=True),
    ),
)


def cases(format, model=MODEL, settings=None, caches=()):
    text = sweep_text(model, [variant(model, format)], [1, 64], settings or {}, caches)
    return {(entry.name.partition("/")[2], entry.case.n): entry.case for entry in wdsl.loads(text).entries}


@pytest.mark.parametrize(
    ("format", "fallback"),
    [
        ("q4_K", "q5_0"),
        ("q6_K", "q8_0"),
        ("iq3_s", "iq4_nl"),
        ("q2_K", "q4_0"),
        ("int4_g128", "f16"),
        ("q4_0", "q4_0"),
    ],
)
def test_layers_fall_back_as_in_llama_cpp(format, fallback):
    types = {name: case.a for (name, _), case in cases(format).items()}
    assert types == {
        **dict.fromkeys(("q+o", "experts.up", "head"), format),
        **{"experts.down": fallback, "odd": "f16", "router": "bf16"},
    }


def test_a_fallback_is_told_with_its_share():
    assert variant(MODEL, "q4_K").notes == (
        "26% of the weights are in q5_0, as k = 96 is no multiple of 256",
        "0% of the weights are in f16, as k = 40 is no multiple of 256",
    )


def test_the_size_counts_every_expert_the_embeddings_and_the_scales():
    quantized, plain = 6 * 512 * 512 + 6 * 8 * 96 * 512 + 2 * 1000 * 512, 3 * 8 * 512 + 512 * 40
    assert variant(MODEL, "stored").size_bytes == 2 * (quantized + plain)
    assert variant(MODEL, "int4_g32z").size_bytes == quantized * 19 // 32 + 2 * plain


def test_the_head_runs_once_and_equal_layers_add_their_calls():
    found = cases("q8_0")
    assert ("head", 64) not in found
    assert (found["head", 1].calls, found["q+o", 64].calls) == (1, 6)
    assert (found["experts.down", 64].b_per, found["experts.up", 1].bias) == ("slot", True)


@pytest.mark.parametrize(
    ("caches", "large", "tiny"),
    [([1 << 30], "warm", "warm"), ([1 << 20], "cold", "cold"), ([1 << 20, 1 << 25], "cold", "warm")],
)
def test_weights_are_cold_unless_the_model_fits_or_a_layer_is_too_small_to_rotate(caches, large, tiny):
    found = cases("q8_0", caches=caches)
    assert (found["q+o", 1].cache, found["router", 1].cache) == (large, tiny)


def test_a_setting_holds_in_every_case():
    found = cases("q4_K", settings={"cache": "warm", "tokens": "7", "b": "f16"}, caches=[1])
    assert {(case.cache, case.b, case.n) for case in found.values()} == {
        ("warm", "f16", 7),
        ("warm", "f16", 1),
    }


def test_a_tensors_name_cannot_add_statements():
    layer = Layer(name='a" }', m=32, k=32, a="f16", data=(Path("w"), 'x"); verify = off; seed = ("'))
    [case] = cases(
        "q8_0", Model(name="x\nwdsl 2", origin="a test", layers=(layer,)), {"tokens": "1"}
    ).values()
    assert (case.verify, case.data_files()) == ("once", [])


@pytest.mark.parametrize(("spelling", "words"), [("q4k", "q4_K"), ("i8", "cannot have the format")])
def test_an_unknown_format_is_refused(spelling, words):
    with pytest.raises(wdsl.InputError, match=words):
        format_named(spelling)
