import json
import re
import runpy
from pathlib import Path

from wdsl.model.kinds import FIELD_NAMES

ROOT = Path(__file__).parent.parent.parent
TEXT = (ROOT / "grammar" / "wdsl.tmLanguage.json").read_text(encoding="utf-8")


def scopes(line):
    """As an editor does it: the leftmost match wins, and among those the first rule."""
    rules = [(re.compile(rule["match"]), rule["captures"]) for rule in json.loads(TEXT)["patterns"]]
    found, position = [], 0
    while matches := [
        (match, names) for pattern, names in rules if (match := pattern.search(line, position))
    ]:
        match, names = min(matches, key=lambda pair: pair[0].start())
        found += [
            (match[int(at)], name["name"].split(".")[0]) for at, name in names.items() if match[int(at)]
        ]
        position = match.end()
    return found


def test_grammar_is_in_step_with_the_table_of_fields():
    written = runpy.run_path(str(ROOT / "scripts" / "write_textmate.py"))["grammar_text"]()
    assert written == TEXT, "run scripts/write_textmate.py"
    assert all(scopes(f"{name} = 1")[0] == (name, "support") for name in FIELD_NAMES)


def test_a_line_is_split_as_the_language_reads_it():
    assert scopes('case 8b { shape = 64x1 x ffn; a = Q6_K; timeout = 5min } # "x"') == [
        *[("case", "storage"), ("8b", "entity"), ("shape", "support"), ("=", "keyword"), ("64", "constant")],
        *[("x", "keyword"), ("1", "constant"), ("x", "keyword"), ("ffn", "variable"), ("a", "support")],
        *[("=", "keyword"), ("Q6_K", "constant"), ("timeout", "support"), ("=", "keyword")],
        *[("5", "constant"), ("min", "keyword"), ('# "x"', "comment")],
    ]
