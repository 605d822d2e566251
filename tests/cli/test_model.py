import json

import pytest

from wdsl import loads, read_record

CONFIG = {
    "model_type": "llama",
    "dtype": "float16",
    "hidden_size": 96,
    "intermediate_size": 256,
    "num_attention_heads": 3,
    "num_hidden_layers": 2,
    "vocab_size": 200,
}
QUICK = (
    "--backend",
    "numpy",
    "--set",
    "rounds=1",
    "--set",
    "reps=3",
    "--formats",
    "f16,Q4_K",
    "--tokens",
    "1,16",
)


@pytest.fixture
def config(wdsl):
    return wdsl.write("config.json", json.dumps(CONFIG))


def test_the_rates_are_the_totals_of_the_printed_file(wdsl, config, tmp_path):
    printed = wdsl("model", config, *QUICK, "--print").stdout
    wdsl("fmt", "--check", wdsl.write("model.wl", printed))
    rows = json.loads(wdsl("model", config, *QUICK, "--format", "json", "-o", tmp_path / "r.json").stdout)[
        "rows"
    ]
    results = read_record(tmp_path / "r.json").results
    assert [result.case for result in results] == [entry.case for entry in loads(printed).entries]
    assert [(row["format"], row["tokens"]) for row in rows] == [
        ("f16", 1),
        ("f16", 16),
        ("q4_K", 1),
        ("q4_K", 16),
    ]
    for row in rows:
        own = [each for each in results if each.block == row["format"]]
        counted = [
            each for each in own if each.case.n == row["tokens"] or each.case.m == CONFIG["vocab_size"]
        ]
        seconds = sum(each.case.calls * each.seconds for each in counted)
        assert row["tokens_per_second"] == pytest.approx(row["tokens"] / seconds)
    assert rows[0]["bytes"] == 2 * (2 * 200 * 96 + 2 * (4 * 96 * 96 + 3 * 96 * 256))
    assert rows[0]["loss"] is None and 0.04 < rows[2]["loss"] < 0.07


def test_the_table_says_what_it_leaves_out_and_gives_no_rate_for_a_part(wdsl, config):
    table = " ".join(wdsl("model", config, *QUICK, "--only", "q4_K/*down*").stdout.split())
    assert "generation prompt of 16" in table and "KiB - -" in table
    assert "upper bound" in table and "are in q5_0, as k = 96 is no multiple of 256" in table


@pytest.mark.parametrize(
    ("option", "value"), [("--tokens", "0"), ("--formats", "q4_Z"), ("--set", "rouds=1")]
)
def test_bad_options(wdsl, config, option, value):
    assert value.partition("=")[0] in wdsl("model", config, option, value, status=2).stderr
