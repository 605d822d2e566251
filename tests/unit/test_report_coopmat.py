import csv
import io
import json

import pytest

from wdsl.model import Target
from wdsl.model.target import CoopConfiguration, FlexibleCoopConfiguration
from wdsl.report.text.coopmat import render


def device(name, *coop, type="gpu", features=("coopmat",), **fields):
    return Target(backend="vulkan", name=name, type=type, features=features, coop=coop, **fields)


GPU = device(
    "Big GPU",
    CoopConfiguration(16, 16, 16, "bf16", "bf16", "f32", "f32"),
    CoopConfiguration(16, 8, 32, "i8", "i8", "i32", "i32", saturating=True),
    flexible_coop=(
        FlexibleCoopConfiguration(32, 16, 16, "f16", "f16", "f16", "f16", "workgroup", invocations=64),
    ),
)
SOFTWARE = device(
    "llvmpipe", CoopConfiguration(8, 8, 8, "f8_e4m3", "OTHER(7)", "f32", "f32"), type="software", index=1
)


def test_every_device_is_listed_and_hardware_is_summed_up():
    data = json.loads(render([GPU, SOFTWARE], "json"))
    assert [entry["device"] for entry in data["configurations"]] == ["Big GPU", "Big GPU", "llvmpipe"]
    keys = {"device", "m", "n", "k", "a", "b", "c", "result", "scope", "saturating"}
    assert keys <= data["configurations"][0].keys()
    assert data["flexible_configurations"][0]["invocations"] == 64
    summary = data["summary"]
    assert summary["shapes"] == ["16x8x32", "16x16x16"]
    assert summary["accumulator_types"] == ["f16", "f32", "i32"]
    assert [summary[key] for key in ("workgroup_scope", "bf16", "int8", "fp8")] == [True, True, True, False]


def test_software_counts_when_there_is_nothing_else():
    text = render([SOFTWARE])
    assert "Summary of software devices" in text
    assert "- input types: OTHER(7), f8_e4m3" in text
    assert "- fp8: yes" in text


def test_the_table():
    text = " ".join(render([GPU]).split())
    assert "16 8 32 i8 i8 i32 i32 subgroup yes" in text
    assert "32 16 16 f16 f16 f16 f16 workgroup no 64" in text
    assert "shapes other than 16x16x16" in text
    assert "other than" not in render([device("Plain", GPU.coop[0])])


def test_csv_marks_flexible_rows():
    rows = list(csv.DictReader(io.StringIO(render([GPU], "csv"))))
    found = [(row["m"], row["saturating"], row["flexible"]) for row in rows]
    assert found == [("16", "false", "false"), ("16", "true", "false"), ("32", "false", "true")]


@pytest.mark.parametrize(
    ("targets", "status", "words"),
    [
        ([], "no_vulkan", "No Vulkan device was found: install a loader"),
        ([device("Old", features=())], "no_extension", "Old: no VK_KHR_cooperative_matrix"),
        ([device("Odd")], "no_configurations", "lists no configuration"),
    ],
)
def test_three_kinds_of_nothing(targets, status, words):
    assert words in render(targets, reason=None if targets else "install a loader")
    assert json.loads(render(targets, "json"))["summary"]["status"] == status
