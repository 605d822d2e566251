"""Has lark make the grammar's LALR table, and restates it as linked states. No other module imports lark.

Lark does not document its table, so pyproject.toml bounds its version, and a test holds our reading of the
table to what lark's own parser does.
"""

import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

from lark import Lark
from lark.parsers.lalr_analysis import Shift

from wdsl.base.resources import bundled
from wdsl.language.syntax.builder import Builder

END = "END"
"""The terminal after the last one, which the state after a whole file takes."""

Scanner = Callable[[str, int], re.Match[str] | None]
Reduction = tuple[int, str, Callable[[list[Any]], Any] | None]
"""How many symbols make which, and how its node is built. With no builder their values stay as they are."""


class State:
    def __init__(self, patterns: dict[str, str]) -> None:
        """`patterns` are by terminal, in the order in which to try them."""
        self._patterns = patterns
        self.actions: dict[str, State | Reduction] = {}
        """By terminal."""
        self.after: dict[str, State] = {}
        """By rule."""

    @cached_property
    def scan(self) -> Scanner:
        """Matches blanks and then a terminal that the state takes, in a group of its name."""
        return self._scanner(self._patterns["BLANK"])

    @cached_property
    def scan_in_brackets(self) -> Scanner:
        return self._scanner(self._patterns["BLANK"] + r"|\n")

    def _scanner(self, blank: str) -> Scanner:
        names = filter(self.actions.__contains__, self._patterns)
        choices = "|".join(f"(?P<{name}>{self._patterns[name]})" for name in names)
        return re.compile(f"(?:{blank})*+(?:{choices})", re.ASCII).match


@cache
def first_state() -> State:
    grammar = bundled("grammar", "wdsl.lark").read_text(encoding="utf-8")
    lark = Lark(grammar, start="body", parser="lalr", lexer="basic", maybe_placeholders=False)
    table: Any = lark.parse_interactive().parser_state.parse_conf
    terminals = sorted(lark.terminals, key=lambda terminal: (-terminal.priority, terminal.name))
    patterns = {terminal.name: terminal.pattern.to_regexp() for terminal in terminals} | {END: r"\Z"}
    states = {number: State(patterns) for number in table.states}
    for number, row in table.states.items():
        for symbol, (action, argument) in row.items():
            name = END if symbol == "$END" else str(symbol)
            if name not in patterns:
                states[number].after[name] = states[argument]
            else:
                states[number].actions[name] = states[argument] if action is Shift else _reduction(argument)
    states[table.end_state].actions[END] = states[table.end_state]
    return states[table.start_state]


def _reduction(rule: Any) -> Reduction:
    """As in lark, `_rule` leaves its children to the rule above, and so does `?rule` an only child."""
    name, size = str(rule.origin.name), len(rule.expansion)
    if name.startswith("_") or (rule.options.expand1 and size == 1):
        return size, name, None
    return size, name, getattr(Builder(), rule.alias or name)
