"""`valid/NAME.json` lists a file's cases, with only the fields that it is about. Each file in `invalid/`
starts with the line that its error points at and a whole word that the message holds."""

import json
import re
from pathlib import Path

import msgspec
import pytest

from wdsl.base.diagnostics import SourceError
from wdsl.language.load import load

ROOT = Path(__file__).parent.parent / "conformance"


@pytest.mark.parametrize("path", sorted(ROOT.glob("valid/*.wl")), ids=lambda path: path.stem)
def test_valid_file_gives_its_cases(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    entries = load(path).entries
    assert len(entries) == len(expected)
    for entry, wanted in zip(entries, expected, strict=True):
        case = msgspec.to_builtins(entry.case)
        found = {
            "name": entry.name,
            "kind": case["kind"],
            "case": {name: case[name] for name in wanted["case"]},
        }
        assert found == wanted


@pytest.mark.parametrize("path", sorted(ROOT.glob("invalid/*.wl")), ids=lambda path: path.stem)
def test_invalid_file_is_refused_at_its_line(path):
    line, word = re.match(r"# error: line (\d+): (.*)", path.read_text()).groups()
    with pytest.raises(SourceError) as caught:
        load(path)
    [diagnostic] = caught.value.diagnostics
    assert diagnostic.span.line == int(line)
    assert re.search(rf"(?<!\w){re.escape(word)}(?!\w)", f"{diagnostic.message} {diagnostic.fix}")
