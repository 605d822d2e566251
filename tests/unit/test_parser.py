"""The parser's trees, and how it goes on after a syntax error."""

import doctest
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from os import environ

import pytest

from wdsl import importers, language
from wdsl.base.diagnostics import MOST_ERRORS, SourceError
from wdsl.language import syntax
from wdsl.language.syntax import tree
from wdsl.language.syntax.parser import parse, parse_around_errors
from wdsl.language.syntax.text import document


def outline(statements):
    """Returns the names that the statements set, with a list for each block."""
    return [outline(each.body) if isinstance(each, tree.Block) else each.name.text for each in statements]


def errors(text):
    with pytest.raises(SourceError) as caught:
        parse(document(text, "t.wl"))
    return caught.value.diagnostics


def error_lines(text):
    return [error.span.line for error in errors(text)]


def kept(text):
    return outline(parse_around_errors(document(text, "t.wl")))


def test_nodes_point_at_their_text():
    text = "matmul größe {\n  m = [1, # one\n    2 ms]\n}"
    [block] = parse(document(text, "t.wl"))
    nodes = [block, block.label, block.body[0], *block.body[0].value.operands]
    written = [text, "größe", "m = [1, # one\n    2 ms]", "1", "2 ms"]
    assert [text[node.start : node.end] for node in nodes] == written


MISTAKES = {
    "no value": "m =",
    "no equals sign": "m 64",
    "continued line": "m = 1 +\n    2 +\n    k",
    "leading operator": "where m > 1 )\n    and n > 1",
    "unclosed text": 'backend = vulkan(device = "H100)',
    "unclosed list": "m = [1, 2",
    "unclosed call": "backend = vulkan(\n    device = amd,\n    path = scalar",
    "fault in a spread call": "backend = vulkan(\n    device = ,\n    path = scalar\n  )",
    "fault in a flush call": "backend = vulkan(\n  device = ,\n  path = scalar,\n  )",
    "braces for a list": "a = {f16, f32}",
    "braces for options": "backend = cpu {\n    threads = 4,\n  }",
    "foreign comment": "/* two\n     lines */",
    "chained comparison": "where 1 < m < 8",
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gives_one_error_and_costs_one_statement(name):
    text = f"matmul t {{\n  k = 1\n  {MISTAKES[name]}\n  n = 2\n  batch = = 3\n}}\nreps = 4\n"
    assert kept(text) == [["k", "n"], "reps"]
    _, second = errors(text)
    assert second.span.start == text.index("= 3")


@pytest.mark.parametrize(
    ("text", "lines", "names"),
    [
        ("matmul my name {\n  m = 1\n  n =\n}", [1, 3], [["m"]]),
        ("matmul t\n  m = 1\n}\nn = 2", [1], ["m", "n"]),
        ("matmul t {\n  case {\n    m = 1", [2], [[["m"]]]),
        ("matmul t {\n  k = 1; m =", [2], [["k"]]),
        ("}\nm = 1\nn =", [1, 3], ["m"]),
        ("case { m = [1 }\ncase { n = 2; k = }", [1, 2], [[], ["n"]]),
        ("m = ; 1\nn = 2", [1], ["n"]),
        ("wdsl 2\nm = 1\n<new syntax>", [1], []),
        ("m = 1\nn = " + "(\n" * 100 + "k = =", [66], ["m"]),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_damaged_blocks_and_fatal_errors_have_no_sequels(text, lines, names):
    assert error_lines(text) == lines
    assert kept(text) == names


def test_recovery_gives_up_after_the_most_errors():
    text = "matmul t {\n" + "m = 1\nn =\n" * 1000 + "}"
    assert len(errors(text)) == MOST_ERRORS
    assert kept(text) == [["m"] * MOST_ERRORS]


def test_threads_do_not_see_each_others_errors():
    counts = range(2000, 2008)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(error_lines, ["m = [1]\n" * count + "n = (" for count in counts]))
    assert found == [[count + 1] for count in counts]


def test_a_damaged_cache_of_the_table_is_made_again(tmp_path):
    command = [sys.executable, "-c", "import wdsl; wdsl.loads('matmul t { shape = 1x1x1 }')"]
    environment = environ | {"WDSL_CACHE": str(tmp_path)}
    subprocess.run(command, env=environment, check=True)
    [table] = (tmp_path / "grammar").iterdir()
    table.write_bytes(table.read_bytes()[:1000])
    assert subprocess.run(command, env=environment, check=True, capture_output=True).stderr == b""
    assert table.stat().st_size > 1000


@pytest.mark.parametrize("package", [language, syntax, importers], ids=lambda package: package.__name__)
def test_the_example_in_a_package_docstring_holds(package):
    failed, attempted = doctest.testmod(package)
    assert attempted and not failed
