"""Writes grammar/wdsl.tmLanguage.json, for editors, from the table of fields and the catalog."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from wdsl.language import vocabulary
from wdsl.model import KINDS
from wdsl.model.fields import SUBJECTS
from wdsl.model.kinds import FIELD_NAMES
from wdsl.model.values import UNIT_SPELLINGS

PATH = Path(__file__).resolve().parent.parent / "grammar" / "wdsl.tmLanguage.json"


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words)))


def _rule(pattern: str, *scopes: str) -> dict[str, object]:
    """The scopes are those of the pattern's groups. Patterns keep to what Oniguruma and Python share."""
    captures = {str(group): {"name": f"{scope}.wdsl"} for group, scope in enumerate(scopes, 1)}
    return {"match": f"(?i){pattern}", "captures": captures}


def grammar_text() -> str:
    number = r"\d[\d_]*(?:\.\d[\d_]*)?(?:e[-+]?\d+)?"
    units = _any_of(unit for unit in UNIT_SPELLINGS if unit != "%")
    label = r'"[^"]*"|\w[\w.-]*'
    rules = [
        _rule(r"(#.*)", "comment.line.number-sign"),
        _rule(r'("[^"]*")', "string.quoted.double"),
        _rule(rf"\b({_any_of(KINDS)}|case)\b(?!\s*=)\s*({label})?", "storage.type", "entity.name.section"),
        _rule(r"\b(let)\s+([a-z_]\w*)", "keyword.control", "variable.other"),
        _rule(rf"\b(expect)\s+({_any_of(SUBJECTS)})\b", "keyword.control", "support.type.property-name"),
        _rule(r"\b(wdsl|use|let|where|expect|within|on)\b", "keyword.control"),
        _rule(rf"\b({_any_of(FIELD_NAMES)})\b", "support.type.property-name"),
        _rule(r"\b([a-z_]\w*)(?=\s*=[^=])", "variable.parameter"),
        _rule(rf"\b({_any_of(vocabulary.functions())})\b", "support.function"),
        _rule(rf"\b(true|false|{_any_of(vocabulary.words())})\b", "constant.language"),
        _rule(rf"({number})(?:\s*(%|(?:{units})\b))?", "constant.numeric", "keyword.other.unit"),
        _rule(r"\b(and|or|not|in|mod|step|times)\b", "keyword.operator.word"),
        _rule(r"(\*\*|\.\.|[=!<>]=|[-+*/<>=]|x(?![a-z_])|" + "\N{MULTIPLICATION SIGN})", "keyword.operator"),
        _rule(r"([a-z_]\w*)", "variable.other"),
    ]
    grammar = {"name": "wdsl", "scopeName": "source.wdsl", "fileTypes": ["wl"], "patterns": rules}
    return json.dumps(grammar, indent=2) + "\n"


if __name__ == "__main__":
    PATH.write_text(grammar_text(), encoding="utf-8")
