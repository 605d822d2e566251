"""Each `.wl` file in tests/diagnostics stands beside its exact messages."""

from pathlib import Path

import pytest

from wdsl.base.errors import InputError
from wdsl.language.load import load

ROOT = Path(__file__).parent.parent / "diagnostics"


@pytest.mark.parametrize("path", sorted(ROOT.glob("*.wl")), ids=lambda path: path.stem)
def test_bad_file_gets_its_messages(path, monkeypatch):
    monkeypatch.chdir(ROOT)
    try:
        messages = "\n\n".join(load(path.name).warnings)
    except InputError as error:
        messages = str(error)
    assert messages + "\n" == path.with_suffix(".txt").read_text(encoding="utf-8")
