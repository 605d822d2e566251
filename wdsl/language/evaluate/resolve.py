"""Resolves names as one innermost case sees them, and gives each binding its column."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from wdsl.base.diagnostics import Edit, Fix, Problems, clip, did_you_mean, series
from wdsl.language import vocabulary
from wdsl.language.evaluate import convert
from wdsl.language.evaluate.bindings import Binding, Claim, Reach, Setting
from wdsl.language.evaluate.columns import REPORTED, Axis, Budget, Column, Program, constant
from wdsl.language.evaluate.expressions import Position, Translator
from wdsl.language.evaluate.scopes import OVERRIDE_LEVEL, Outline, Scope
from wdsl.language.syntax import tree
from wdsl.model.fields import Derived, Kind
from wdsl.model.kinds import FIELD_NAMES
from wdsl.model.values import Shape

Node = tuple[Binding, bool] | str
"""A node has a column. It is a field's name, or a binding paired with whether it is read after `in`."""

_MOST_SUGGESTIONS = 2000


class Context:
    """Holds what all the cases of a workload share while they are resolved."""

    def __init__(self, outline: Outline, problems: Problems, directories: Sequence[str]) -> None:
        """The relative paths of each override start at its place in `directories`."""
        self.outline, self.problems = outline, problems
        self.directories = dict(
            zip((document for _, document in outline.overrides), directories, strict=True)
        )
        self.budget = Budget(problems, sum(scope.is_leaf for scope in outline.scopes))
        inner = {id(lets): lets for scope in outline.scopes[1:] for lets in (scope.lets, scope.used) if lets}
        self.inner_lets = {name for lets in inner.values() for name in lets}
        self.constants: dict[Binding, Column] = {}
        """These outer bindings mean the same in every case, so each one's column is computed once.

        Only a field's may have axes. The first sweep that has it computes its values, and runs first."""
        self.converted: dict[tuple[Setting, Kind, bool] | Claim, Column] = {}
        """These are the constants once a field or an `expect` has converted them."""
        self.totals: dict[tuple[tuple[str, Column], ...], Column] = {}
        """These are the totals' names, by the constants that they are made from."""
        self.reached: set[Binding] = set()
        """These bindings have been given a column."""
        self.found_lets: set[Binding] = set()


class Resolver:
    def __init__(
        self, context: Context, scope: Scope, overrides: dict[str, Binding], is_case: bool = True
    ) -> None:
        """`overrides` replace the `let`s of their names. Outside a case, fields have no values."""
        self._is_case = is_case
        self.program, self.problems = Program(context.budget), context.problems
        self.settings: dict[str, Setting] = {}
        self.defaults: dict[str, Derived] = {}
        """These defaults take the place of the kind's own."""
        self._context, self._scope, self._overrides = context, scope, overrides
        self._columns: dict[Node, Column] = {}
        self._lets: dict[str, Binding | None] = {}
        self._ranks: dict[Binding, int] = {}
        self._direct: set[Binding] = set()

    @property
    def header(self) -> Binding:
        """Give the case's header as a binding, for errors that have no statement to point at."""
        span = self._scope.header
        return Binding("", "field", tree.Name(span.start, span.end, ""), span, self._scope.level, ())

    def let(self, name: str) -> Binding | None:
        if name not in self._lets:
            self._lets[name] = None
            for scope in self._scope.outwards():
                if binding := scope.lets.get(name) or scope.used.get(name):
                    self._ranks[binding] = 2 * scope.level + (name in scope.lets)
                    self._lets[name] = self._overrides.get(name, binding)
                    self._context.found_lets.add(binding)
                    break
        return self._lets[name]

    def is_field(self, name: str) -> bool:
        return name in FIELD_NAMES and not self.let(name)

    def fields_named(self, roots: Iterable[Binding]) -> Iterator[str]:
        """Yield the fields that these bindings name, directly or through `let`s."""
        return (name for name in self._follow(roots, tuple(Reach)) if self.is_field(name))

    def is_overridden(self, binding: Binding) -> bool:
        """Say whether `--set` gave this binding, or a `let` that it names."""
        if not self._overrides:
            return False
        named = (name for name in self._follow([binding], tuple(Reach)) if self.let(name))
        return binding.level == OVERRIDE_LEVEL or any(name in self._overrides for name in named)

    def directory_of(self, binding: Binding) -> str:
        """Give the directory where the binding's relative paths start, as seen from the main file's."""
        return self._context.directories.get(binding.place.document, "")

    def activate(self, roots: Iterable[Binding]) -> None:
        """Find the `let`s whose lists are axes: those that the case's statements name outside any list."""
        varying = [root for root in roots if root.reads and root not in self._context.constants]
        self._direct = set(filter(None, map(self.let, self._follow(varying, (Reach.DIRECT,)))))

    def column(self, root: Node) -> Column:
        """Give a node's column, after making those that it needs.

        This does not recurse, since a chain of `let`s may be long.
        """
        path: dict[Node, Iterator[Node]] = {}
        if not self._is_known(root):
            path[root] = self._needs(root)
        while path:
            node = next(reversed(path))
            need = next(path[node], None)
            if need is None:
                self._columns[node] = self._field(node) if isinstance(node, str) else self._translate(*node)
                path.popitem()
            elif need in path:
                if need not in self._columns:
                    self._report_cycle([*path][[*path].index(need) :])
                    self._columns[need] = REPORTED
            elif not self._is_known(need):
                path[need] = self._needs(need)
        return self._columns[root]

    def lookup(self, name: str, as_members: bool) -> Column | None:
        if node := self._node(name, as_members):
            return self._columns[node]
        word = vocabulary.words().get(name)
        return constant(word) if word else None

    def report_unknown(self, binding: Binding, node: tree.Name, words: Sequence[str]) -> None:
        span, kind, name = binding.span(node), self._scope.kind, node.text.lower()
        is_left_to_others = not self._is_case and (
            name in FIELD_NAMES or name in self._context.inner_lets or self._is_library(binding)
        )
        follows_an_error = span in self.problems or self._scope.lacks_lets or name in self._scope.misspelt
        if follows_an_error or is_left_to_others:
            return
        if kind and name in FIELD_NAMES:
            self.problems.add(span, f"a `{kind.name}` block has no field `{name}`")
            return
        lets = (name for scope in self._scope.outwards() for name in (*scope.lets, *scope.used))
        nearby = [*islice(lets, _MOST_SUGGESTIONS), *(kind.fields if kind else ())]
        self.problems.add(span, f"unknown name `{clip(node.text)}`", self._fix(binding, node, words, nearby))

    def _fix(self, binding: Binding, node: tree.Name, words: Sequence[str], nearby: list[str]) -> Fix | None:
        name, line = node.text.lower(), binding.place.document.text[max(0, node.start - 20) : node.start]
        if name in self._context.inner_lets:
            return f"a `let {clip(name)}` in another block does not reach {self._scope.name}"
        if re.search(r"x\d|\dx|x$", name) and any(self.let(part) for part in name.split("x")[:8]):
            return "`x` needs spaces beside a name, as in hidden x 1 x ffn"
        takes_words = binding.role == "field" or (binding.role == "condition" and bool(words))
        known = [*words, *nearby] if takes_words else [*nearby, *vocabulary.words().values()]
        if fix := vocabulary.WORD_HINTS.get(name) or did_you_mean(node.text, known):
            return fix
        if re.search(r"\b(?:(?:device|gpu|lib|kernel|call)\s*=|on|file\()\s*$", line, re.IGNORECASE):
            return Edit(f'text goes in double quotes: "{clip(binding.span(node).text)}"', ('"{}"',))
        if words and takes_words:
            return f"the words that fit here are {series(vocabulary.abridged(words), 'and')}"
        return f"define it with `let {clip(node.text)} = ...`"

    def _is_library(self, binding: Binding) -> bool:
        """A file with no block may leave a name for its users to define."""
        return binding.role == "let" and len(self._context.outline.scopes) == 1

    def _follow(self, roots: Iterable[Binding], reaches: tuple[Reach, ...]) -> set[str]:
        names, pending = set(), list(roots)
        while pending:
            for name, reach in pending.pop().reads:
                if reach in reaches and name not in names:
                    names.add(name)
                    if (binding := self.let(name)) and binding not in self._context.constants:
                        pending.append(binding)
        return names

    def _node(self, name: str, as_members: bool) -> Node | None:
        if binding := self.let(name):
            return binding, as_members
        kind = self._scope.kind
        return name if kind and self._is_case and kind.has(name) else None

    def _is_known(self, node: Node) -> bool:
        if not isinstance(node, str) and (shared := self._context.constants.get(node[0])):
            self._columns[node] = shared
        return node in self._columns

    def _default(self, name: str) -> object:
        assert self._scope.kind
        if name in self._scope.kind.shorthands:
            fields = self._scope.kind.shorthands[name]
            return Derived(fields, (lambda *sizes: Shape(sizes)) if name == "shape" else convert.common_data)
        return self.defaults.get(name, self._scope.kind.fields[name].default)

    def _needs(self, node: Node) -> Iterator[Node]:
        if not isinstance(node, str):
            binding, as_members = node
            needs = (self._node(name, as_members or reach is Reach.MEMBERS) for name, reach in binding.reads)
            return filter(None, needs)
        if setting := self.settings.get(node):
            return iter([(setting.binding, False)])
        default = self._default(node)
        return iter(default.needs if isinstance(default, Derived) else ())

    def _field(self, name: str) -> Column:
        if setting := self.settings.get(name):
            column = self._columns[setting.binding, False]
            if setting.part is None:
                return column
            return self.program.apply(partial(convert.size_of, setting.part), [column], setting.binding)
        default = self._default(name)
        if isinstance(default, Derived):
            return self._derive(default)
        if isinstance(default, tuple):
            return Column((Axis(len(default), (-1,), True, None),), default)
        return REPORTED if default is None else constant(default)

    def _derive(self, default: Derived) -> Column:
        """Compute a default. Its errors point at the first field that it follows and the file states."""
        stated = next((self.settings[need] for need in default.needs if need in self.settings), None)
        binding = stated.binding if stated else self.header
        return self.program.apply(default.compute, [self._columns[need] for need in default.needs], binding)

    def _translate(self, binding: Binding, as_members: bool) -> Column:
        context = self._context
        if binding.role == "let" and binding in context.reached:
            context.budget.read_let(binding)
        context.reached.add(binding)
        is_direct = binding.role != "let" or binding in self._direct
        reach = Reach.MEMBERS if as_members else Reach.DIRECT if is_direct else Reach.LISTED
        rank = self._ranks.get(binding, 2 * binding.level + 1)
        order = rank, context.outline.documents[binding.place.document]
        column = Translator(self, binding, order).column(binding.expression, Position(reach))
        is_inherited = binding.level < self._scope.level or binding.level == OVERRIDE_LEVEL
        # Whether a `let`'s list is an axis depends on where each case names it.
        is_shared = is_inherited if binding.role == "field" else not column.axes
        if is_shared and all(self._is_fixed(name) for name, _ in binding.reads):
            context.constants[binding] = column
        return column

    def _is_fixed(self, name: str) -> bool:
        """Say whether the name has the same single value in every case."""
        if name in self._context.inner_lets:
            return False
        binding = self.let(name)
        return binding in self._context.constants if binding else name not in FIELD_NAMES

    def level_of(self, binding: Binding) -> int:
        """Give the level of the scope that holds the binding, or that uses the file which holds it."""
        return self._ranks.get(binding, 2 * binding.level) // 2

    def _report_cycle(self, cycle: list[Node]) -> None:
        bindings = [node[0] for node in cycle if not isinstance(node, str)]
        names = [node if isinstance(node, str) else node[0].name for node in cycle]
        names = [clip(name) for name in dict.fromkeys(names)]
        shown = [*names, names[0]] if len(names) <= 8 else [*names[:4], "...", *names[-2:], names[0]]
        fix = "a name has one value in a case; give the other value a name of its own"
        last = max(bindings, key=lambda binding: (binding.level, binding.place.start))
        self.problems.add(
            last.place, f"a cycle of names: {' -> '.join(shown)}", fix if len(names) == 1 else None
        )
