"""The lines that open a record's page."""

import pytest

from tests.cases import matmul
from tests.records import record, result
from wdsl.report.html.answer import answer


@pytest.mark.parametrize("has_baseline", [True, False])
@pytest.mark.parametrize(
    ("peers", "expected"),
    [
        ({"t": "numpy", "u": "torch"}, ["t", "u"]),
        ({"t/a": "numpy", "t/b": "numpy", "u": "numpy"}, ["t and u"]),
        ({"t/a": "numpy", "t/b": "torch"}, ["t/a", "t/b"]),
        (dict.fromkeys("abc", "numpy"), ["a, b and c"]),
        (dict.fromkeys("abcde", "numpy"), ["a, b and 3 more blocks"]),
    ],
)
def test_each_headline_names_its_blocks(peers, expected, has_baseline):
    rows = []
    for name, peer in peers.items():
        against = {"baseline_index": len(rows), "speedup": 2.0} if has_baseline else {}
        theirs = result(name, matmul(256, 256, 256, backend=peer), [2e-3], is_baseline=has_baseline)
        rows += [theirs, result(name, **against)]
    lines = answer(record(*rows))[0].lines
    assert [line.partition(", cpu is 2.00x as fast as ")[0] for line in lines] == [
        f"In {each}" for each in expected
    ]
