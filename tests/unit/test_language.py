"""What the conformance files leave open."""

import json
import re
import subprocess
import sys
from random import Random

import msgspec
import numpy as np
import pytest

from tests import cases, programs
from wdsl.base.errors import InputError
from wdsl.language.load import from_source, load, loads
from wdsl.language.sources import examples
from wdsl.model import KINDS, Backend, Case, Dot4, Mmt4d
from wdsl.model.case import Best, Duration, Until
from wdsl.model.data import File, Uniform
from wdsl.model.workload import Expectation

ONE = "shape = 1x1x1\n"


def rows(text, *fields, **options):
    found = [tuple(getattr(entry.case, name) for name in fields) for entry in loads(text, **options).entries]
    return found if fields[1:] else [row[0] for row in found]


def refusal(text, **options):
    with pytest.raises(InputError) as caught:
        loads(text, **options)
    return str(caught.value)


def test_the_table_and_the_cases_agree_on_fields_and_defaults():
    for kind in KINDS.values():
        assert set(kind.fields) == set(kind.case.__struct_fields__)
    text = "matmul a { shape = 2x3x4 }\nmmt4d b { tile = 8x8x1 }\ndot4 c { variant = khr }"
    assert [entry.case for entry in loads(text).entries] == [
        cases.matmul(2, 3, 4),
        Mmt4d(tile=(8, 8, 1)),
        Dot4(variant="khr", backend=Backend("opencl"), reps=3, stat="min"),
    ]


@pytest.mark.parametrize("name", examples())
def test_bundled_workloads_load_and_survive_json(name):
    workload = load(f"example:{name}")
    found = [entry.case for entry in workload.entries]
    assert found and not workload.warnings
    assert msgspec.json.decode(msgspec.json.encode(found), type=list[Case]) == found
    assert from_source(workload.source, workload.directory, {}).entries == workload.entries


@pytest.mark.parametrize(
    ("field", "written", "value"),
    [
        ("batch", "2**3**2", 512),
        ("batch", "5 + -2**2", 1),
        ("batch", "2**-1 * 4", 2),
        ("batch", "10 - 3 - 2", 5),
        ("batch", "7 mod 4 * 2", 6),
        ("batch", "(0.1 + 0.2) * 10", 3),
        ("batch", "4_096 / 1e3 * 1000", 4096),
        ("batch", "1s / 250 ms", 4),
        ("batch", "ldc + rounds", 4),
        ("seed", "2**63", 2**63),
        ("alpha", "1e30", 1e30),
        ("timeout", "50% * 2min + 500ms", 60.5),
        ("warmup", "0", 0),
        ("warmup", "2 * 25ms", Duration(0.05)),
        ("reps", "until(min = 2, noise = 0%)", Until(noise=0, min=2)),
        ("reps", "best()", Best()),
        ("a_data", "uniform(hi = 2, lo = 1)", Uniform(1, 2)),
        ("backend", "all", Backend("all")),
        (
            "backend",
            'ggml(device = vulkan, gpu = "RTX", path = all)',
            Backend("ggml", "vulkan", "RTX", path="all"),
        ),
        (
            "backend",
            "vulkan(coop = 16x8x16, params(K = k))",
            Backend("vulkan", coop=(16, 8, 16), params={"k": 1}),
        ),
        ("backend", "ggml(device = Metal, repack = false)", Backend("ggml", "metal", repack=False)),
        ("baseline", "none", None),
    ],
)
def test_values(field, written, value):
    assert rows(f"{ONE}matmul t {{ {field} = {written} }}", field) == [value]


def test_defaults_follow_other_fields():
    text = "matmul t { shape = 2x3x4; layout = [nn, tt]; a = u8; b = i8; a_data = normal }"
    assert rows(text, "lda", "ldb", "ldc") == [(2, 4, 2), (4, 3, 2)]
    assert rows(text, "c", "a_data", "b_data")[0] == ("i32", Uniform(0, 255), Uniform(-128, 127))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("m = [1, s]; n = 1", [(1, 1), (2, 1), (3, 1)]),
        ("m = [1, s]; n = s", [(1, 2), (2, 2), (1, 3), (3, 3)]),
        ("m = [s * s]; n = 1", [(4, 1), (9, 1)]),
        ("m = [s * [1, s]]; n = 1", [(2, 1), (4, 1), (3, 1), (9, 1)]),
        ("m = s; n = [m, 2 * m]", [(2, 2), (2, 4), (3, 3), (3, 6)]),
        ("m = s; n = 1; where m + 1 in s", [(2, 1)]),
        ("m = s; n = 1..3; where n in [m - 1]", [(2, 1), (3, 2)]),
        ("m = 1..3; n = 1; where m == s", [(2, 1), (3, 1)]),
        ("m = s; n = 1; where m in 3..10**15", [(3, 1)]),
        ("m = 6 / (s - 2); n = 1; where s > 2", [(6, 1)]),
        ("m = s; n = 1; where m == 2 or 1 / (m - 2) < 0", [(2, 1)]),
        ("shape = s x m x 1", [(2, 2), (3, 3)]),
        ("shape = [4x5x1, 6x7x1]; case { n = 1 }", [(4, 1), (6, 1)]),
        ("shape = [4x5x1, 6x7x1]; where shape == 6x7x1", [(6, 7)]),
        ("case { m = [1, 2] }; n = s", [(1, 2), (2, 2), (1, 3), (2, 3)]),
        ("let w = 2 * s; n = w; case { let s = 5; m = 1 }; case { let s = 6; m = 1 }", [(1, 10), (1, 12)]),
    ],
)
def test_sweeps(body, expected):
    assert rows(f"let s = [2, 3]\nk = 1\nmatmul t {{ {body} }}", "m", "n") == expected


def test_a_shared_constant_still_yields_to_an_inner_let():
    text = "let w = half\nmatmul t { shape = 1x1x1; a = w; case p { }; case q { let half = f64 } }"
    assert rows(text, "a") == ["f16", "f64"]


def test_where_reads_options():
    backends = "[cpu, vulkan(path = [scalar, int_dot]), ggml, cpu(params(t = [1, 2]))]"
    text = f"{ONE}matmul t {{ backend = {backends}; where "
    assert len(rows(text + "backend == vulkan }", "backend")) == 2
    assert rows(text + "backend.path == scalar }", "backend") == [Backend("vulkan", path="scalar")]
    assert rows(text + "backend.device == cpu }", "backend") == [Backend("ggml")]
    assert rows(text + "backend.params.t == 2 }", "backend") == [Backend("cpu", params={"t": 2})]


def test_a_top_level_statement_passes_a_kind_by_even_through_a_let():
    text = ONE + "let r = 7 * m; reps = r; expect time < m * 1s; matmul a { }; dot4 b { variant = alu }"
    assert [(entry.case.reps, len(entry.expects)) for entry in loads(text).entries] == [(7, 1), (3, 0)]


def test_totals_are_named_by_the_axes_of_the_block_and_above():
    text = "let tokens = [1, 8]\nmatmul t { a = [f16, f32]; n = tokens; k = 1; case { m = [1, 2] } }"
    totals = [entry.total for entry in loads(text).entries]
    assert totals[:3] == ["tokens = 1, a = f16", "tokens = 1, a = f16", "tokens = 1, a = f32"]
    assert loads(text, ["tokens=[2, 3]"]).entries[0].total == "a = f16, tokens = 2"


def test_calls_add_once_for_each_case_block():
    text = f"{ONE}matmul t {{ case {{ calls = [2, 100] }}; case {{ calls = [3, 100] }}; case {{ }} }}"
    assert rows(text, "calls") == [6]


def test_expectations():
    text = f"""{ONE}let peak = 60 TFLOPS
    matmul t {{ a = [f16, f32]; expect rate >= 0.8 * peak within 5% on "H100" where a == f16 }}"""
    half, single = loads(text).entries
    assert half.expects == (
        Expectation("rate", ">=", 48e12, 0.05, "H100", 'rate >= 48 TFLOPS within 5% on "H100"'),
    )
    assert single.expects == ()


def test_overrides_set_the_let_or_else_the_field():
    text = "matmul a { let n = 2; shape = n x 1 x 1 }\nmatmul b { shape = 1x1x1 }\ndot4 c { variant = alu }"
    first, second, _ = loads(text, ["N = 5"]).entries
    assert (first.case.m, first.case.n, second.case.n) == (5, 1, 5)
    assert "did you mean `rounds`?" in refusal(text, overrides=["round=1"])
    assert "no block in this file takes `tile`" in refusal(text, overrides=["tile=1x1x1"])
    assert "set twice" in refusal(text, overrides=["shape=1x1x1", "k=2"])
    assert "one NAME=VALUE" in refusal(text, overrides=["m=1; k=2"])


def test_only_selects_by_name_block_or_glob():
    def names(*globs):
        return list(dict.fromkeys(entry.name for entry in load("example:aurora-gemm", only=globs).entries))

    assert names("gemm/sgemm") == ["gemm/sgemm/fp32", "gemm/sgemm/tf32"]
    assert names("*/int8", "GEMM/?gemm")[::3] == ["gemm/dgemm", "gemm/int8"]
    with pytest.raises(InputError, match="its names are: gemm/dgemm, "):
        names("gemm", "gem")
    with pytest.raises(InputError, match="did you mean `dot4`"):
        load("example:dot")


def test_used_files_travel_in_the_source(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "base.wl").write_text("let wide = 2 * narrow\nlet narrow = 1")
    (tmp_path / "lib" / "model.wl").write_text('use "../base.wl"\nlet deep = 3')
    (tmp_path / "main.wl").write_text(
        'use "lib/model.wl"\nuse "base.wl"\nlet narrow = 4\nmatmul t { shape = wide x 1 x deep }'
    )
    workload = load(tmp_path / "main.wl", ["narrow=5"])
    assert (workload.entries[0].case.m, workload.warnings) == (10, ())
    assert set(workload.source.files) == {"main.wl", "lib/model.wl", "base.wl"}
    assert tmp_path.name not in json.dumps(msgspec.to_builtins(workload.source))
    assert from_source(workload.source, tmp_path / "elsewhere", {}).entries == workload.entries
    (tmp_path / "other.wl").write_text("let deep = 4")
    assert "and so does" in refusal('use "lib/model.wl"\nuse "other.wl"', directory=tmp_path)


def test_sizes_and_types_come_from_tensors(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((5, 32), np.float16))
    np.save(tmp_path / "b.npy", np.zeros((2, 32, 3), np.float32))
    text = 'matmul t { a_data = file("a.npy"); case { n = m }; case { a = q8_0; b_data = file("b.npy") } }'
    expected = [(5, 5, 32, 1, "f16", "f16"), (5, 3, 32, 2, "q8_0", "f32")]
    assert rows(text, "m", "n", "k", "batch", "a", "b", directory=tmp_path) == expected
    assert "m = 4 does not fit" in refusal(text, overrides=["m=4"], directory=tmp_path)

    source = loads(text, directory=tmp_path).source
    moved = {"a.npy": str((tmp_path / "a.npy").rename(tmp_path / "moved.npy"))}
    assert from_source(source, tmp_path, moved).entries[0].case.a_data == File("a.npy")
    assert tmp_path.name not in refusal(text, directory=tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(tmp_path, encoding, ending):
    text = ending.join(["# größe", "matmul t {", "\tshape =\u00a02x3x4", "}"])
    (tmp_path / "t.wl").write_bytes((("\ufeff" if encoding == "utf-16-be" else "") + text).encode(encoding))
    assert load(tmp_path / "t.wl").entries[0].case == cases.matmul(2, 3, 4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n# größe".encode("latin-1"), ":2:5: .* not UTF-8"),
        ("\nm = 1".encode("utf-16")[:-1], ":2:5: .* not UTF-16 text"),
        (b"m = 1\0", "byte-order mark"),
        (b"\xef\xbb\xbfm\xff", ":1:2: .* 0xff"),
    ],
)
def test_other_encodings_are_named(tmp_path, content, cause):
    (tmp_path / "t.wl").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "t.wl")


def chain(first, link, length):
    return f"let v0 = {first}\n" + "".join(
        f"let v{i + 1} = {link.replace('v', f'v{i}')}\n" for i in range(length)
    )


LIMITS = {
    "power": ("m = 2**2**99", r"2\*\*63"),
    "digits": ("m = " + "9" * 100_000, r"2\*\*63"),
    "exponent": ("m = 1e999999999", "range of f64"),
    "fraction": ("m = 1.0000001**1e9", "digits"),
    "range": ("m = 1..1e9", "1,000,000,000 cases"),
    "longest range": ("m = -2**62 * 2..2**63", "1,000,000 are refused"),
    "all blocks together": ("case a { m = 1..600000 }; case b { m = 1..600000 }", "1,200,000 cases"),
    "doubling lists": (chain("[1, 2]", "[v, v]", 100) + "m = v100", "1,000,000 are refused"),
    "doubling digits": (chain("1.1", "v * v", 100) + "m = v100", "digits"),
    "brackets": ("m = " + "(" * 10_000 + "1" + ")" * 10_000, "nesting over 64"),
    "blocks": ("case {" * 10_000, "nesting over 64"),
    "signs": ("m = " + "-" * 1000 + "1", "nesting over 64"),
    "operators in brackets": (
        "m = " + "(1 or 1 and 1 == 1 x 1..1 + 1 * " * 60 + "1" + ")" * 60,
        "nesting over",
    ),
    "sum": ("m = " + "+".join(["1"] * 100_000), "10,000 terms"),
    "work": ("let s = 1..1e6; m = " + "+".join(["s"] * 5000), "operations"),
    "readings": (chain("n", "v", 3000) + "m = v3000\n" + "case {}\n" * 3000, "readings of `let`s"),
    "fractions": ("let s = 1..50000; m = s + 1/2", "must be an integer, not 1.5"),
    "cycle": (chain("v3000", "v", 3000) + "m = v0", "cycle"),
    "size": ("#" * (5 << 20), "4 MiB"),
    "long path": (f'use "{"a" * 100_000}"', "cannot read"),
    "directory": ('use "."', "cannot read"),
}
if sys.platform != "win32":
    LIMITS["device"] = ('use "/dev/zero"', "not a regular file")


@pytest.mark.parametrize("name", LIMITS)
def test_limits_are_refused_by_name(name):
    body, cause = LIMITS[name]
    message = refusal(f"{ONE}matmul t {{\n{body}\n}}")
    assert re.search(cause, message.split("\n")[0])
    assert len(message) < 1000


def test_what_is_within_the_limits_needs_no_deep_recursion():
    assert rows(ONE + chain("1", "v + 1", 3000) + "matmul t { m = v3000 }", "m") == [3001]
    nested = ONE + "matmul t { m = " + "(1 + 1 * " * 63 + "1" + ")" * 63 + " }"
    assert rows(nested, "m") == [64]
    programs.check_format(nested)


def test_a_comparison_after_in_may_read_a_let():
    text = ONE + "matmul t { let wanted = 2; m = [1, 2]; where true in [m == wanted] }"
    assert rows(text, "m") == [2]


def test_control_codes_stay_out_of_messages():
    assert "\x1b" not in refusal("matmul t { \x1b[2J }")


def test_damaged_files_are_refused_or_load():
    random, refused = Random(1), 0
    for _ in range(300):
        pieces = re.findall(r"\w+|\s+|.", programs.Writer(random).file())
        pieces[random.randrange(len(pieces))] = random.choice([*pieces, "", "0", '"', "all"])
        refused += programs.outcome("".join(pieces)) is None
    assert 100 < refused < 300


def test_values_of_the_wrong_kind_are_refused_or_load():
    random = Random(1)
    refused = sum(programs.outcome(programs.nonsense(random)) is None for _ in range(1000))
    assert 500 < refused < 1000


def test_loading_imports_no_numpy():
    code = "import sys, wdsl.language.load as m; m.load('example:mmt4d'); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_every_option_of_a_backend_counts_in_its_hash():
    """Else the cases of a sweep over that option collide, and merging them takes quadratic time."""
    options = [name for name in Backend.__struct_fields__ if name not in ("name", "params")]
    backends = [Backend("cpu", **{name: 1}) for name in options] + [Backend("cpu", params={"t": 1})]
    assert len({hash(backend) for backend in [Backend("cpu"), *backends]}) == len(backends) + 1


def test_a_let_hides_a_word_that_a_field_states_plainly():
    assert rows(
        f"let q4_K = f16\n{ONE}matmul t {{ a = q4_K; case {{ let tn = nn; layout = tn }} }}", "a", "layout"
    ) == [("f16", "nn")]


def test_cases_that_inherit_a_list_keep_their_own_axes_totals_and_faults():
    text = """matmul x {
        shape = 8 x [1, 2] x 8; calls = 1
        case a { batch = [1, 3] }
        case b { where n > 1; calls = 5 }
    }"""
    found = [(e.name, e.case.n, e.case.batch, e.total, e.total_calls) for e in loads(text).entries]
    assert found == [
        ("x/a", 1, 1, "n = 1", 7),
        ("x/a", 1, 3, "n = 1", 7),
        ("x/a", 2, 1, "n = 2", 7),
        ("x/a", 2, 3, "n = 2", 7),
        ("x/b", 2, 1, "n = 2", 7),
    ]
    text = "matmul x { m = 1; k = 1; n = -200..1; case a {}; case b { where n > -1 } }"
    assert "`n` must be at least 1, not 0" in refusal(text, only=["x/b"])
