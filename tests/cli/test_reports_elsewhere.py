"""A record is read on another machine, or by an older wdsl, than the one that made it."""

import sys
from pathlib import Path

import pytest

RECORD = Path(__file__).parents[1] / "records" / "version-1.json"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
def test_html_is_written_within_a_login_nodes_address_space(wdsl):
    wdsl.environment["WDSL_CACHE"] = str(wdsl.directory / "cache")  # The page's script is not made yet.
    limited = ["sh", "-c", 'ulimit -v 12000000 && exec "$@"', "sh"]
    assert "window.vegaEmbed" in wdsl("report", RECORD, "--format", "html", prefix=limited).stdout


@pytest.mark.parametrize(
    ("known", "newer"), [('"a": "f32"', '"a": "q9_9"'), ('"kind": "matmul"', '"kind": "attention"')]
)
def test_a_record_with_a_newer_word_asks_for_an_upgrade(wdsl, known, newer):
    file = wdsl.write("r.json", RECORD.read_text().replace(known, newer))
    said = wdsl("report", file, status=2).stderr
    assert newer.split('"')[3] in said
    assert "upgrade wdsl" in said
    assert "damaged" not in said
