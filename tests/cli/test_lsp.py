"""`wdsl lsp`, driven over its protocol. A caret in a text marks the cursor."""

from pathlib import Path

import psutil
import pytest

from tests.editor import CARET, Editor, covered, edited, position

ROOT = Path(__file__).parents[2]
OPTIONS = {"options": {"tabSize": 2, "insertSpaces": True}}


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("a folder é"))
    (editor.directory / "lib.wl").write_text("# Sizes.\nlet Hidden = 4096\n")
    yield editor
    assert editor.quit() == 0


def block(body, top=""):
    return f"{top}matmul t {{\n  shape = 256x1x256\n  {body}\n}}\n"


def test_errors_and_warnings_come_and_go_as_one_types(editor):
    text = block("a = q4_k_x\n  bacth = 2")
    found = editor.write(text)
    assert [(covered(text, each["range"]), each["severity"]) for each in found] == [
        ("q4_k_x", 1),
        ("bacth", 1),
    ]
    assert found[1]["message"] == "unknown field `bacth`\ndid you mean `batch`?"
    [warning] = editor.write(block("let spare = 1"))
    assert (warning["severity"], warning["message"]) == (2, "`let spare` is never used")
    assert editor.write(block("")) == []


@pytest.mark.parametrize(
    "top", ["\ufeff", "# 😀\r\n", "#\x0c\r", "# a\u2028# b\n", 'matmul "😀" { shape = 1x1x1 } ']
)
def test_places_are_counted_as_the_protocol_counts_them(editor, top):
    text = top + "matmul t { shape = 1x1x1; bacth = 2 }"
    [error] = editor.write(text)
    assert covered(text, error["range"]) == "bacth"
    assert covered(text, editor.ask("hover", text.replace("; bacth", "; ba‸tch"))["range"]) == "bacth"


def test_an_editor_may_count_columns_in_utf_8(tmp_path):
    editor = Editor(tmp_path, {"general": {"positionEncodings": ["utf-8"]}})
    [error] = editor.write('matmul "é" { shape = 1x1x1; bacth = 2 }')
    assert (editor.capabilities["positionEncoding"], error["range"]["start"]["character"]) == ("utf-8", 29)
    assert editor.quit() == 0


@pytest.mark.parametrize(
    ("wrong", "mended"),
    [
        ("bacth = 2", ["batch = 2"]),
        ("dtype = f16", ["a = f16"]),
        ("a = [f16, Q8_O]", ["a = [f16, q8_0]"]),
        ("backend = cpu(thread = 2)", ["backend = cpu(threads = 2)"]),
        ("backend = vulcan(device = 0)", ["backend = vulkan(device = 0)"]),
        ("backend = vulkan(int_dot)", ["backend = vulkan(path = int_dot)"]),
        ("backend = vulkan(device = H100)", ['backend = vulkan(device = "H100")']),
        ('a = "f16"', ["a = f16"]),
        ("let batch = 2", ["batch = 2"]),
        ("a = f16, batch = 2", ["a = f16; batch = 2"]),
        ("where m > 1 && n = 1", ["where m > 1 and n = 1"]),
        ("where n = 1", ["where n == 1"]),
        ("expect time == 2ms", ["expect time == 2ms within 5%"]),
        ("expect bandwidth > 2", ["expect bandwidth > 2 GB/s", "expect bandwidth > 2 TB/s"]),
        ("expect rate > 2 TFLOP", ["expect rate > 2 TFLOPS"]),
        ("group one { }", ["case one { }"]),
        ("case { a = q6_K; k = 300 }", ["case { a = q6_K; k = 256 }", "case { a = q6_K; k = 512 }"]),
        ("case { a = q4_0; shape = 8x8x8 }", ["case { a = q4_0; shape = 8x8x32 }"]),
        ("let d = 300; case { a = q6_K; k = d }", []),
        ("a = [f16", []),
    ],
)
def test_a_fix_is_an_action(editor, wrong, mended):
    [problem] = editor.write(block(wrong))
    edits = [action["edit"]["changes"][editor.uri()] for action in editor.actions(problem)]
    assert [edited(block(wrong), each) for each in edits] == list(map(block, mended))


def test_every_action_for_the_saved_errors_removes_its_error(editor):
    tried = 0
    for path in [*ROOT.glob("tests/diagnostics/*.wl"), *ROOT.glob("tests/conformance/invalid/*.wl")]:
        text = path.read_text("utf-8", "replace")
        for problem in editor.write(text)[:1]:
            for action in editor.actions(problem):
                if action["diagnostics"] == [problem]:
                    tried += 1
                    assert problem not in editor.write(edited(text, action["edit"]["changes"][editor.uri()]))
    assert tried >= 20


@pytest.mark.parametrize(
    ("text", "offered", "left_out"),
    [
        ("‸", "matmul mmt4d let use shape lanes", "case q4_K"),
        ("matmul t {\n  ba‸", "batch baseline shape case where expect", "tile lanes matmul"),
        ("mmt4d t\n{ case { } ; ‸ }", "tile accumulate", "batch"),
        ("matmul t { } ‸", "matmul", "case"),
        ("matmul ‸", "", "matmul shape"),
        (block("a = ‸"), "f16 q4_K int4_g128", "vulkan median m"),
        (block("a = [f16,\n q‸"), "q8_0", "batch"),
        (block("b = ‸"), "f16", "q4_K"),
        ("mmt4d t { a = ‸", "f32 i8", "q4_K"),
        (block("bias = ‸"), "true false", "f16"),
        (block("data = ‸"), "normal uniform file", "f16"),
        (block("backend = ‸"), "cpu cuda ggml all", "f16"),
        (block("backend = [cpu, vulkan(‸"), "device path coop params", "threads cpu"),
        (block("backend = vulkan(device = 0, ‸)"), "path", "threads"),
        (block("backend = vulkan(path = [scalar, ‸"), "int_dot coopmat all", "avx2 device"),
        (block("backend = [vulkan(path = scalar), ‸"), "cpu", "scalar"),
        (block("baseline = ggml(device = ‸"), "cpu vulkan cuda", "numpy"),
        (block("reps = until(‸"), "noise min time", "patience"),
        (block("reps = until(time = 5 ‸"), "ms s", "TFLOPS"),
        (block("batch = 2 * ‸", 'use "lib.wl"\nlet top = 1\n'), "Hidden top m", "f16 batch"),
        (block("let inner_one = 1\n}\nmatmul u { m = ‸"), "n", "inner_one"),
        (block("expect ‸"), "rate speedup loss", "m"),
        (block("expect rate >= 2 ‸"), "TFLOPS within on where", "ms"),
        (block("where ‸"), "m a backend", "f16"),
        (block("where m > 1 and a not in [f16, ‸"), "q4_K", "cpu"),
        (block("expect speedup > 1 where backend == ‸"), "cpu", "f16"),
        (block("where backend.‸"), "path threads", "m"),
        (block("where backend.path == ‸"), "avx2 int_dot", "cpu"),
        (block("# a = ‸"), "", "f16 batch"),
        (block('backend = vulkan(device = "‸'), "", "all"),
    ],
)
def test_completion_offers_what_fits(editor, text, offered, left_out):
    labels = {item["label"] for item in editor.ask("completion", text)}
    assert (set(offered.split()) - labels, set(left_out.split()) & labels) == (set(), set())


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            block("ca‸che = cold"),
            "come from memory.\n\nIt takes warm or cold.",
        ),
        (block("time‸out = "), "The default is `10min`."),
        (block("l‸da = 256"), "Its default follows from `layout`, `m` and `k`."),
        ("mmt4d t { k‸ = 1", "The tiles along each sum."),
        ("‸shape = ", "Sets m, n and k together."),
        (block("a = [f16, Q4_‸k"), "`q4_K`: 4.5 bits a weight, in blocks of 256 weights and 144 bytes."),
        (
            block("a = int4_g128z‸"),
            "4 bits a weight, and apart from them an f16 scale and a zero point for each 128",
        ),
        (block("a = ha‸lf"), "`f16`: 16-bit float."),
        (block("backend = vul‸kan"), "Its paths are scalar, int_dot and coopmat."),
        (block("backend = cpu(thr‸eads = 1)"), "an option of `cpu`. It takes a positive integer."),
        (block("expect ra‸te"), "a figure such as 20 TFLOPS"),
        (block("batch = hid‸den", 'use "lib.wl"\n'), "let Hidden = 4096"),
        ("matmul ‸t { shape = 8 x [1, 8] x 32; a = [f16, q4_0]; where n > 1 or a == f16 }", "**3 cases**"),
        ("matmul t { m = 8; k = 8; case { n = 1 }; ca‸se { n = [2, 3] } }", "| n |\n| ---: |\n| 2 |\n| 3 |"),
        ("mat‸mul t { shape = 8x8x8; case { calls = 2 }; case { } }", "**1 case**"),
        ("mat‸mul t { shape = 8 x 1..100 x 8 }", "`wdsl check` lists the other 80."),
        ("mat‸mul t { shape = 8x8x8; where m > 8 }", "No case is left"),
        ("mat‸mul t { shape = ", "once the file has no errors"),
    ],
)
def test_hover_explains(editor, text, said):
    assert said in editor.ask("hover", text)["contents"]["value"]


@pytest.mark.parametrize(
    "text",
    [
        "let §d = 1\nmatmul t { shape = 1 x ‸D x 1 }",
        "let d = 1\nmatmul t { shape = 1 x d‸ x 1; let §d = 2; case { let d = 3 } }",
        "let §d = 1\nmatmul t { let d = 2 }\nmatmul u { m = [1, d‸",
        "m = = 1\nmatmul t {\n  let §m = 1\n  n = m‸ +\n",
        "let m = 1\nmatmul t { m‸ = m }",
        "let threads = 1\nmatmul t { backend = cpu(thre‸ads = threads) }",
        "let d = 1 # d‸",
    ],
)
def test_a_name_leads_to_the_nearest_let(editor, text):
    found = editor.ask("definition", text.replace("§", ""))
    place = position(text.replace(CARET, ""), text.replace(CARET, "").find("§")) if "§" in text else None
    assert (found and found["range"]["start"]) == place


def test_a_use_and_its_names_lead_to_the_other_file(editor):
    assert editor.ask("definition", 'use "li‸b.wl"\nm = (')["uri"] == editor.uri("lib.wl")
    assert editor.ask("definition", 'use "no‸ne.wl"') is None
    found = editor.ask("definition", block("batch = hidden‸", 'use "lib.wl"\n'))
    assert (found["uri"], found["range"]["start"]) == (editor.uri("lib.wl"), {"line": 1, "character": 4})


def test_a_used_file_counts_as_it_is_in_the_editor(editor):
    text = block("batch = hidden", 'use "lib.wl"\n')
    assert editor.write(text) == []
    [error] = editor.write("let hidden = ]", "lib.wl", watch="main.wl")
    assert covered(text, error["range"]) == '"lib.wl"'
    assert error["message"].startswith("lib.wl:1:14: ")
    assert error["relatedInformation"][0]["location"]["uri"] == editor.uri("lib.wl")
    assert editor.close("lib.wl", watch="main.wl") == []


def test_formatting_is_that_of_fmt_and_leaves_a_broken_file_alone(editor):
    text, tidy = (
        "MATMUL t{ # 😀\r\nshape=1x1x1\r\na=F16}",
        "matmul t {  # 😀\n  shape = 1x1x1\n  a     = f16\n}\n",
    )
    assert edited(text, editor.ask("formatting", text, **OPTIONS)) == tidy
    assert editor.ask("formatting", tidy, **OPTIONS) == []
    assert editor.ask("formatting", "matmul t{ a = [", **OPTIONS) is None


def test_a_file_that_was_never_saved_is_checked(editor):
    [error] = editor.write(block("bacth = 2"), "untitled:Untitled-1")
    assert error["range"]["start"] == {"line": 2, "character": 2}
    assert editor.close("untitled:Untitled-1") == []


def test_every_request_is_answered_after_every_keystroke(editor):
    text = 'use "lib.wl"\nmatmul t {a=[f16];backend=cpu(params(x=1))\ncase{expect time<1s where a.b in(.}}}'
    for end in range(len(text) + 1):
        for typed in (text[:end] + CARET, text[:end] + CARET + text[end + 1 :]):
            assert isinstance(editor.ask("completion", typed), list)
            about = {"textDocument": {"uri": editor.uri()}, "position": position(text, end)}
            editor.request("textDocument/hover", about)
            editor.request("textDocument/definition", about)
    assert editor.request("textDocument/hover", about | {"position": {"line": 99, "character": 99}}) is None


def test_the_server_runs_no_code_and_loads_no_driver(editor):
    marker = editor.directory / "ran"
    (editor.directory / "mine.py").write_text(f"open({str(marker)!r}, 'w')\ndef f(a, b): pass\n")
    text = 'matmul ‸t { shape = 1x1x1; backend = [all, vulkan, opencl, python(call = "mine.py:f")] }'
    assert "4 cases" in editor.ask("hover", text)["contents"]["value"]
    process = psutil.Process(editor.process.pid)
    drivers = [each.path for each in process.memory_maps() if "vulkan" in each.path or "opencl" in each.path]
    assert (marker.exists(), process.children(), drivers) == (False, [], [])
