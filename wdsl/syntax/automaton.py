"""Runs lark's LALR table. Lark's own loop hashes and compares rules in Python, which slows a long file."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lark import Lark
from lark.parsers.lalr_analysis import Shift

from wdsl.syntax.tree import Token

END = "$END"


class Reduction(NamedTuple):
    size: int
    build: Callable[[list[Any]], Any]
    symbol: str


class Table(NamedTuple):
    actions: dict[int, dict[str, Any]]
    """By state and symbol: the next state, or a `Reduction`."""
    start: int
    end: int


def table_of(lark: Lark) -> Table:
    configuration: Any = lark.parse_interactive().parser_state.parse_conf

    def action(kind: object, argument: Any) -> int | Reduction:
        if kind is Shift:
            return int(argument)
        return Reduction(
            len(argument.expansion), configuration.callbacks[argument], str(argument.origin.name)
        )

    actions = {
        state: {str(symbol): action(*each) for symbol, each in row.items()}
        for state, row in configuration.states.items()
    }
    return Table(actions, configuration.start_state, configuration.end_state)


class Automaton:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.states = [table.start]
        self.values: list[Any] = []

    def feed(self, token: Token) -> bool:
        """Whether the token can stand here. After `END`, the one value left is the whole tree."""
        (actions, _, end), states, values, terminal = self._table, self.states, self.values, token.type
        while (action := actions[states[-1]].get(terminal)) is not None:
            if type(action) is int:
                states.append(action)
                values.append(token)
                return True
            size, build, symbol = action
            kept = len(values) - size
            values[kept:] = [build(values[kept:])]
            states[kept + 1 :] = [actions[states[kept]][symbol]]
            if terminal == END and states[-1] == end:
                return True
        return False
