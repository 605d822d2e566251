"""`analyze` returns a tree and diagnostics for any text."""

from hypothesis import given, settings
from hypothesis import strategies as st

from wdsl.base.diagnostics import SourceError
from wdsl.language.analyze import analyze
from wdsl.language.load import loads

PIECES = [
    *[
        "matmul",
        "case",
        "let",
        "where",
        "expect",
        "use",
        "wdsl",
        "not",
        "in",
        "x",
        "step",
        "on",
        "m",
        "n",
        "shape",
        "a",
        "f16",
        "cpu",
        "1",
        "2",
        "2x2x2",
        "0.5",
        "ms",
        "%",
    ],
    *[
        "{",
        "}",
        "[",
        "]",
        "(",
        ")",
        "=",
        "==",
        ",",
        ";",
        ".",
        "..",
        "+",
        "-",
        "**",
        "<",
        ":",
        '"',
        '"a.wl"',
        "#",
        "//",
        "é",
    ],
    *("\n", "\n", "\n  ", " ", " ", "\r", "\0", "\ud800", "matmul t {", "shape = 2x2x2\n", "m = ", "case {"),
]


def summary(analysis):
    return [(each.severity, each.span.line, each.span.text) for each in analysis.diagnostics]


def test_a_sound_text_has_its_tree_and_its_warnings():
    analysis = analyze("\ufefflet spare = 1\r\nmatmul t { shape = 1x1x1 }\r\n")
    assert analysis.document.text == "let spare = 1\nmatmul t { shape = 1x1x1 }\n"
    assert len(analysis.statements) == 2
    assert summary(analysis) == [("warning", 1, "spare")]


def test_a_text_that_parses_is_evaluated():
    analysis = analyze("matmul t {\n  shape = 1x1x1\n  a = f17\n  bacth = 2\n}")
    assert summary(analysis) == [("error", 3, "f17"), ("error", 4, "bacth")]
    assert len(analysis.statements[0].body) == 3


def test_syntax_errors_come_with_the_rest_of_the_tree_and_no_evaluation():
    analysis = analyze("let size = 64 64\nmatmul t {\n  m = size\n  n = ]\n}")
    assert summary(analysis) == [("error", 1, "64"), ("error", 4, "]")]
    [block] = analysis.statements
    assert [statement.name.text for statement in block.body] == ["m"]


def test_used_files_are_read_from_the_directory(tmp_path):
    (tmp_path / "lib.wl").write_text("let a =\nlet b = ,\n")
    analysis = analyze('use "lib.wl"', "models/main.wl", tmp_path)
    assert [str(each.span).replace("\\", "/") for each in analysis.diagnostics] == [
        "models/lib.wl:1:8",
        "models/lib.wl:2:9",
    ]


def test_what_is_no_workload_at_all_gets_a_diagnostic():
    analysis = analyze("m = 1\n\x1b\n")
    assert summary(analysis) == [("error", 2, "\x1b")]
    assert len(analysis.statements) == 1
    assert "4 MiB" in analyze("#" * (5 << 20)).diagnostics[0].message


@settings(max_examples=500, deadline=None, database=None, derandomize=True)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_no_text_raises_and_the_diagnostics_are_those_of_loading(text):
    try:
        expected = list(loads(text).warnings)
    except SourceError as error:
        expected = list(map(str, error.diagnostics))
    assert list(map(str, analyze(text).diagnostics)) == expected
