"""Checks the form of an `expect` statement, and builds the expectation that it gives a case."""

from collections.abc import Sequence
from typing import Any

from wdsl.base.diagnostics import Document, Edit, Fix, Problems, Span, clip, did_you_mean, series
from wdsl.language.evaluate.bindings import Claim, bind, ungrouped
from wdsl.language.evaluate.convert import convert
from wdsl.language.syntax import tree
from wdsl.model.fields import PERCENTAGE, SUBJECTS, TEXT
from wdsl.model.values import BadValueError, Quantity, Value, show
from wdsl.model.workload import Expectation

_OPERATORS = ("<", "<=", "==", ">=", ">")
_DOMAINS = SUBJECTS | {"within": PERCENTAGE, "on": TEXT}


def read_claim(statement: tree.Expect, document: Document, level: int, problems: Problems) -> Claim | None:
    def refuse(node: tree.Node, message: str, fix: Fix | None) -> None:
        problems.add(Span(document, node.start, node.end), message, fix)

    claim = ungrouped(statement.claim)
    subjects = series([f"`{subject}`" for subject in SUBJECTS])
    if not isinstance(claim, tree.Chain) or claim.operators[0] not in _OPERATORS:
        message = f"an `expect` compares {subjects} with one limit, by {series(_OPERATORS)}"
        refuse(claim, message, "as in `expect rate >= 20 TFLOPS`")
        return None
    subject, limit = claim.operands
    name = document.text[subject.start : subject.end].lower()
    if name not in SUBJECTS:
        refuse(subject, f"an `expect` is about {subjects}, not `{clip(name)}`", did_you_mean(name, SUBJECTS))
        return None
    if claim.operators == ("==",) and "within" not in statement.clauses:
        fix = Edit("add `within 5%`", ("{} within 5%",))
        refuse(claim, "a measurement is never exact, so `==` needs `within`", fix)
    clauses = {
        keyword: bind(keyword, "condition", value, document, value, level)
        for keyword, value in statement.clauses.items()
    }
    return Claim(
        subject, claim.operators[0], bind(name, "condition", limit, document, subject, level), clauses
    )


def checked(name: str, value: Value) -> Value:
    """Check the value of a claim's limit or clause, and return it unchanged."""
    amount = convert(name, _DOMAINS[name], value)
    if name == "speedup" and amount <= 0:
        raise BadValueError(f"`speedup` must be more than zero, not {show(value)}")
    return value


def expectation(subject: Any, operator: Any, words: Sequence[str], limit: Any, *values: Any) -> Expectation:
    """Build an expectation from the checked values of its limit and of the clauses that `words` names."""
    clauses = dict(zip(words, values, strict=True))
    shown = [f"{word} {show(value)}" for word, value in clauses.items()]
    return Expectation(
        subject,
        operator,
        float(limit.amount if isinstance(limit, Quantity) else limit),
        float(clauses["within"].amount) if "within" in clauses else 0.0,
        clauses["on"].text if "on" in clauses else None,
        " ".join([subject, operator, show(limit), *shown]),
    )
