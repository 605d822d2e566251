import csv
import io
import json
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import astuple, replace
from rich.cells import cell_len

from tests.cases import matmul
from tests.records import over_groups, record, result, untimed
from wdsl.base.errors import InputError
from wdsl.model import Backend, Check, Dot4, Mmt4d
from wdsl.model.case import Best
from wdsl.model.data import File, Uniform
from wdsl.model.record import Outcome
from wdsl.model.record_file import read_record, write_record
from wdsl.model.workload import Expectation
from wdsl.report import render
from wdsl.report.text import columns, units
from wdsl.report.text.grid import render_grid
from wdsl.report.text.groups import quartiles

HOSTILE = [
    "<script>alert(1)</script>",
    "=1+1",
    "a|b",
    "*x* _y_ `z` [a](b)",
    "&lt;",
    "\\|",
    '"q",r',
    "# h",
    "~~s~~",
]


def table(*results, **fields):
    return render([record(*results, **fields)], "table")


def flowing(text):
    return " ".join(text.split())


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_grid_aligns_numbers_right_and_text_left():
    text = render_grid(["name", "time"], [["a", "1.00 ms"], ["longer", "12 us"], ["c", None]])
    assert text == "name       time\n------  -------\na       1.00 ms\nlonger    12 us\nc"


def test_a_grid_without_rows_is_its_header():
    assert render_grid(["a", "b"], [], "csv") == "a,b"
    assert render_grid(["a", "b"], []) == "a  b\n-  -"


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="no html format"):
        render_grid(["a"], [], "html")
    with pytest.raises(InputError, match="no xml format"):
        render([record()], "xml")


@pytest.mark.parametrize("name", HOSTILE)
def test_a_markdown_cell_reads_back_as_its_text(name):
    tokens = MarkdownIt("js-default", {"html": True}).parse(render_grid(["h", "n"], [[name, "1"]], "md"))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [(child.type, child.content) for child in cells[2]] == [("text", name)]
    assert len(cells) == 4


def test_csv_defuses_formulas_and_keeps_numbers():
    cells = ["=1+1", " @SUM(A1)", "+x", "-1+2", "-1.5e-05", 'a,"b"', "\t=1", "a;=1"]
    rows = csv_rows(render_grid(["cell"], [[cell] for cell in cells], "csv"))
    expected = ["'=1+1", "' @SUM(A1)", "'+x", "'-1+2", "-1.5e-05", 'a,"b"', "\\t=1", "a;=1"]
    assert [row["cell"] for row in rows] == expected


@pytest.mark.parametrize("format", ["table", "md", "csv"])
def test_no_control_character_reaches_the_terminal(format):
    name = "\x1b[2J\u202e\x9b\r"
    results = [result(name, plan={"device": name}, warnings=(name,)), untimed("failed", name, "other")]
    assert render([record(*results)], format).replace("\n", "").isprintable()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=150) | st.just("矩阵" * 60), min_size=1, max_size=3))
def test_the_table_fits_100_columns_whatever_the_names(names):
    figures = {
        "speedup": 123.4,
        "ceiling_share": 1.04,
        "quantization_loss": 0.0053,
        "exact": Check("partial"),
    }
    results = []
    for place, name in enumerate(names, 1):
        backend = Backend("vulkan", device=name, params={"tile_m": place}, path="coopmat")
        case = matmul(
            place << 12, place, 14336, pad=place, seed=place, backend=backend, a_data=File(name), calls=9
        )
        plan = {"device": name, "coop": (16, 16, 16), "software": True}
        results += [result("b/" + name, case, plan=plan, **figures), untimed("wrong", name, name, case)]
    assert max(map(cell_len, table(*results).split("\n"))) <= 100


def test_wrapping_drops_nothing():
    text = render_grid(["name"], [["x" * 250]], width=100)
    assert text.count("x") == 250
    assert max(map(len, text.split("\n"))) == 100


def test_only_fields_that_tell_cases_apart_are_columns():
    cases = [matmul(64, n, 256, a) for a in ("f64", "i8", "q8_0") for n in (1, 8)]
    assert columns.varying(["b"] * 6, cases) == {"n": ["1", "8"] * 3, "a": [case.a for case in cases]}
    assert columns.constant(cases) == {"m": "64", "k": "256", "backend": "cpu"}


def test_fields_show_once_they_stop_following_their_defaults():
    cases = [matmul(8, 8, 8), matmul(16, 16, 8, lda=12, a_data=Uniform(0, 2.5), reps=Best())]
    found = {field: cells[1] for field, cells in columns.varying(["x", "y"], cases).items()}
    reps = "best(patience = 20, max = 100)"
    assert found == {"name": "y", "shape": "16x16x8", "lda": "12", "a_data": "uniform(0, 2.5)", "reps": reps}


def test_kinds_mix():
    cases = [matmul(8, 8, 8), Mmt4d(tile=(8, 8, 1)), Mmt4d(tile=(16, 16, 1)), Dot4(variant="alu")]
    found = columns.varying(["a"] * 4, cases)
    assert found["tile"] == ["", "8x8x1", "16x16x1", ""]
    assert found["shape"] == ["8x8x8", "1x1x256", "1x1x256", ""]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(9.996e-4, "1.00 ms"), (9.994e-4, "999 us"), (1.234e-8, "12.3 ns"), (125.0, "125 s")],
)
def test_a_duration_has_three_digits(seconds, text):
    assert units.duration(seconds) == text


def test_a_run_table():
    peer = matmul(4096, 488, 4096, "q8_0", backend=Backend("ggml", path="scalar"), rounds=1)
    ours = replace(peer, backend=Backend("vulkan", path="int_dot"), baseline=peer.backend)
    plan = {"device": "llvmpipe", "software": True}
    text = table(
        result("prefill", peer, [2e-3], is_baseline=True, plan={"threads": 2}),
        result("prefill", ours, [1e-3], speedup=2.0, ceiling_share=0.4, quantization_loss=0.0053, plan=plan),
    )
    assert text.split("\n") == [
        "matmul prefill: shape = 4096x488x4096, a = q8_0, b = f32, c = f32, rounds = 1, baseline =",
        "  ggml(path = scalar)",
        "ggml on Test CPU, 2 threads",
        "vulkan on llvmpipe (* a software device)",
        "",
        "backend  path         time         rate  GB/s  spread  speedup  peak   loss  check",
        "-------  --------  -------  -----------  ----  ------  -------  ----  -----  -------",
        "ggml     scalar    2.00 ms  8.19 TFLOPS  16.9    1.0%     base               ok full",
        "vulkan   int_dot*  1.00 ms  16.4 TFLOPS  33.8    1.0%    2.00x   40%  0.53%  ok full",
        "",
        "2 cases: 2 ok",
    ]


def test_dot4_shows_steps():
    assert "4295 Gsteps/s 244 " in flowing(table(result(case=Dot4(variant="alu"))))


@pytest.mark.parametrize(
    ("fields", "check"),
    [
        ({"exact": Check("partial", note="k is too long")}, "ok partial"),
        ({"bounded": Check("weak")}, "ok weak"),
        ({"bounded": None}, "ok full"),
        ({"case": matmul(8, 8, 8, verify="off"), "exact": None, "bounded": None}, "off"),
    ],
)
def test_the_check_shows_the_weaker_pass(fields, check):
    assert f"1.0%  {check}\n" in table(result(**fields))


def test_a_reason_is_given_once():
    skips = [untimed("skipped", "no Vulkan loader", case=matmul(8, n, 8)) for n in range(1, 51)]
    text = table(*skips, untimed("wrong", "c[3, 4] is off", "other"), complete=False)
    assert "- block n=1; block n=2 and 48 more: no Vulkan loader" in text
    assert text.count("no Vulkan loader") == 1
    assert "Wrong:\n- other: c[3, 4] is off" in text
    assert "INCOMPLETE" in text


def test_expectations_are_met_missed_or_reported():
    expect = Expectation("rate", ">=", 2e12, text="rate >= 2 TFLOPS")
    outcomes = {
        "a": (True, True, 3e12),
        "b": (True, True, 4e12),
        "c": (True, False, 1e12),
        "d": (False, None, 5e9),
    }
    text = flowing(
        table(*(result(name, expects=(Outcome(expect, *each),)) for name, each in outcomes.items()))
    )
    assert "MISSED rate >= 2 TFLOPS 1.00 TFLOPS 50% c" in text
    assert "met rate >= 2 TFLOPS 3.00 TFLOPS to 4.00 TFLOPS 150% to 200% a; b" in text
    assert "reported rate >= 2 TFLOPS 5.00 GFLOPS 0% d" in text
    assert text.endswith("4 cases: 4 ok; 1 expectation missed")


def test_totals_weigh_by_calls_and_own_up_to_a_missing_case():
    qkv, ffn = matmul(64, 8, 64, calls=32), matmul(256, 8, 64, calls=64)
    numpy = Backend("numpy")
    text = table(
        result("llama/qkv", qkv, [1e-3], total="n = 8", speedup=4.0),
        result("llama/ffn", ffn, [2e-3], total="n = 8", speedup=1.5),
        result("llama/qkv", replace(qkv, backend=numpy), [4e-3], total="n = 8"),
        untimed("failed", "crashed", "llama/ffn", replace(ffn, backend=numpy), total="n = 8"),
    )
    assert "llama n = 8 cpu 96 160 ms 2.00x llama n = 8 numpy 32 128 ms 1 of 2 cases" in flowing(text)


def test_a_plain_sweep_has_no_totals():
    assert "Totals" not in table(*(result(case=matmul(8, n, 8), total=f"n = {n}") for n in (1, 2)))


def test_rivals_that_ran_one_kernel_draw_a_warning():
    def rivals(second_plan, **second):
        plan = {"kernel": "mul_mm", "path": "coopmat"}
        backends = (Backend("ggml", path="int_dot"), Backend("ggml", path="scalar", **second))
        cases = [matmul(8, 8, 8, backend=backend) for backend in backends]
        return flowing(
            table(result(case=cases[0], plan=plan), result(case=cases[1], plan=plan | second_plan))
        )

    assert "ran the same kernel (mul_mm)" in rivals({"environment": {"IGNORED": "1"}})
    assert "same kernel" not in rivals({"params": {"tile_m": 8}})
    assert "same kernel" not in rivals({}, gpu=1)
    assert "same kernel" not in rivals({}, lib="mine")
    assert "same kernel" not in table(result(), result(case=matmul(256, 256, 256, seed=2)))


@pytest.mark.parametrize("count", [1, 2, 3, 10])
def test_quartiles_interpolate_linearly(count):
    values = [random.Random(place).random() for place in range(count)]
    assert astuple(quartiles(values)) == pytest.approx(np.percentile(values, [0, 25, 50, 75, 100]))


def test_one_slow_group_of_two_makes_its_host_stand_out():
    text = table(over_groups([1e12, 5e11]))
    assert re.search(r"node0 +67%  ranks 2, 3 \(GPU 1\) in gemm  slow in gemm", text)
    assert "12.0 MiB" in text
    assert "0 of 1 stand out" in table(over_groups([1e12, 0.97e12]))


def test_a_host_that_is_slow_in_every_case_is_one_row():
    rates = [1e12] * 6 + [5e11] * 6 + [1e12] * 24
    text = table(*(replace(over_groups(rates), name=name) for name in ("dgemm", "sgemm")))
    assert text.count("node1") == 1
    assert "slow in dgemm; sgemm" in text


def test_one_slow_and_one_wrong_group_are_found_among_50_000():
    draw = random.Random(1)
    rates = [draw.gauss(1e12, 1e10) for _ in range(50_000)]
    rates[31_337], rates[40_000] = 0.9e12, None
    big = record(over_groups(rates))
    text = render([big], "md")
    assert "2 of 8,334 stand out" in text
    assert "| node5222 | 90% | ranks 62674, 62675 (GPU 5) in gemm | slow in gemm |" in text
    assert re.search(r"node6666 .* wrong in gemm, ranks 80000, 80001 \(GPU 4\)", text)
    assert len(text) < 2000
    assert render([big], "csv").count("\n") == 50_000


def test_csv_is_tidy():
    first, second = record(result("=1+1"), untimed("skipped", "no")), record(over_groups([1e12, 2e12]))
    rows = csv_rows(render([first, second], "csv", ["old", "new"]))
    assert [(row["record"], row["name"], row["seconds"], row["group_ranks"]) for row in rows] == [
        ("old", "'=1+1", "0.001", ""),
        ("old", "block", "", ""),
        ("new", "gemm", "0.001", "0 1"),
        ("new", "gemm", "0.001", "2 3"),
    ]
    assert float(rows[3]["group_rate"]) == 2e12


def test_json_is_the_record_or_a_list_of_them():
    one = record(result())
    assert json.loads(render([one], "json"))["results"][0]["seconds"] == 1e-3
    assert json.loads(render([one, one], "json")) == [json.loads(render([one], "json"))] * 2


def test_a_record_without_results():
    assert table() == "0 cases"


def test_text_reports_load_no_heavy_library():
    code = "import sys, wdsl.report.text.summary, wdsl.report.compare.text; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "vl_convert", "rich"} & set(loaded.split())


def test_a_models_table_needs_no_wrapping():
    peer = Backend("ggml", device="vulkan")
    figures = {"speedup": 1.5, "ceiling_share": 0.4, "quantization_loss": 0.0053}
    results = [
        result(
            f"llama-3.1-8b/{name}",
            matmul(m, n, k, a, backend=backend, calls=calls),
            plan={"path": "int_dot"},
            **figures,
        )
        for name, m, k, calls in (("qkv", 6144, 4096, 32), ("ffn_down", 4096, 14336, 64))
        for a in ("q4_K", "q8_0")
        for n in (1, 512)
        for backend in (peer, "vulkan")
    ]
    legend, grid = table(*results).split("\n\n")[:2]
    assert "ggml is ggml(device=vulkan)" in legend
    assert "llama-3.1-8b/ffn_down: m = 4096, k = 14336, calls = 64" in legend
    lines = grid.split("\n")
    assert len(lines) == 2 + len(results)
    assert lines[-1].split()[:5] == ["ffn_down", "512", "q8_0", "vulkan", "int_dot"]


def test_backends_share_a_total_though_they_are_an_axis():
    tuned = Backend("cpu", params={"tile_m": 8})
    text = table(
        result("b/x", matmul(8, 8, 8, calls=2, backend=tuned), total=f"backend = {tuned}, n = 8"),
        result("b/y", matmul(8, 8, 8, calls=2, backend=tuned), total=f"backend = {tuned}, n = 8"),
        result("b/x", matmul(8, 8, 8, calls=2, backend="numpy"), total="backend = numpy, n = 8"),
    )
    assert "b n = 8 numpy 2 2.00 ms 1 of 2 cases" in flowing(text)


@pytest.mark.parametrize("damage", [{"m": 0}, {"calls": 10**400}])
def test_a_case_that_no_report_could_show_is_refused_on_reading(damage, tmp_path):
    good = result()
    write_record(record(replace(good, case=replace(good.case, **damage))), tmp_path / "record.json")
    with pytest.raises(InputError, match=f"impossible value for {next(iter(damage))}"):
        read_record(tmp_path / "record.json")
