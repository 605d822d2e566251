"""Sorts a file's statements into scopes, and follows `use`."""

from collections.abc import Iterable, Iterator

from wdsl.base.diagnostics import (
    Document,
    Edit,
    Fix,
    Problems,
    SourceError,
    Span,
    clip,
    did_you_mean,
    nearest,
    respelling,
    series,
)
from wdsl.base.errors import InputError
from wdsl.language.evaluate.bindings import Binding, Claim, Setting, bind, ungrouped
from wdsl.language.evaluate.expectations import read_claim
from wdsl.language.sources import Sources
from wdsl.language.syntax import tree
from wdsl.language.syntax.parser import parse
from wdsl.language.syntax.text import document as as_document
from wdsl.language.vocabulary import SYNONYMS, option_hint
from wdsl.model import KINDS
from wdsl.model.fields import Kind
from wdsl.model.kinds import FIELD_NAMES

OVERRIDE_LEVEL = tree.MOST_NESTING + 1

_SHORTHANDS = {name: fields for kind in KINDS.values() for name, fields in kind.shorthands.items()}


class Scope:
    """Holds what a file's top level, a block or a case states itself. It inherits the rest from `parent`."""

    def __init__(self, header: Span, parent: "Scope | None" = None, kind: Kind | None = None) -> None:
        self.header, self.parent, self.kind = header, parent, kind
        self.level: int = parent.level + 1 if parent else 0
        self.name: str = parent.name if parent else ""
        self.lets: dict[str, Binding] = {}
        self.used: dict[str, Binding] = {}
        self.fields: dict[str, Setting] = {}
        self.wheres: tuple[Binding, ...] = ()
        self.claims: tuple[Claim, ...] = ()
        self.is_leaf = parent is not None
        self.lacks_lets: bool = parent is not None and parent.lacks_lets
        """This is set after a `use` has failed, when an unknown name is not worth another error."""
        self.misspelt: tuple[str, ...] = parent.misspelt if parent else ()
        """Refused statements were meant to set these names, so they are not worth another error either."""

    @property
    def block(self) -> str:
        return self.name.partition("/")[0]

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def bindings(self) -> Iterator[Binding]:
        """Yield the bindings that the scope states itself."""
        yield from self.lets.values()
        yield from (setting.binding for setting in self.fields.values())
        yield from self.wheres
        for claim in self.claims:
            yield from claim.bindings


class Outline:
    """Holds every scope of the main file, in file order, and the statements of `--set`."""

    def __init__(self, sources: Sources, overrides: Iterable[str], problems: Problems) -> None:
        self._sources, self._problems = sources, problems
        self._exports: dict[str, dict[str, Binding] | None] = {}
        self._unions: dict[tuple[int, int], dict[str, Binding]] = {}
        self._using = [sources.main]
        self.documents: dict[Document, int] = {}
        """The documents are numbered so that a used file comes before its user."""
        self.scopes: list[Scope] = []
        self.used_scopes: list[Scope] = []
        document, statements = sources.open(sources.main)
        self._fill(Scope(Span(document, 0, 0)), statements)
        self.documents[document] = len(self.documents)
        self.overrides = [self._override(text) for text in overrides]

    def _fill(self, scope: Scope, statements: tuple[tree.Statement, ...]) -> None:
        self.scopes.append(scope)
        document = scope.header.document
        blocks, wheres, claims = [], [], []
        for statement in statements:
            if isinstance(statement, tree.Assignment):
                (self._let if statement.is_let else self._field)(scope, statement)
            elif isinstance(statement, tree.Block):
                blocks.append(statement)
            elif isinstance(statement, tree.Use):
                self._use(scope, statement)
            elif isinstance(statement, tree.Where):
                wheres.append(
                    bind("where", "condition", statement.condition, document, statement, scope.level)
                )
            elif isinstance(statement, tree.Expect):
                claims.append(read_claim(statement, document, scope.level, self._problems))
            elif scope.parent:
                self._problems.add(_span(scope, statement), "`wdsl 1` belongs at the top of the file")
        scope.wheres, scope.claims = tuple(wheres), tuple(filter(None, claims))
        siblings: dict[str, Span] = {}
        for block in blocks:
            scope.is_leaf = False
            if inner := self._enter(scope, block, siblings):
                self._fill(inner, block.body)

    def _enter(self, parent: Scope, block: tree.Block, siblings: dict[str, Span]) -> Scope | None:
        header = Span(parent.header.document, block.start, (block.label or block.keyword).end)
        keyword = block.keyword.text.lower()
        if parent.kind and keyword != "case":
            fix: Fix = Edit("write `case`", (f"case {block.label.text}" if block.label else "case",))
            if keyword in KINDS:
                fix = "only `case` blocks nest; is a `}` missing above?"
            self._problems.add(header, f"a block cannot hold a `{clip(keyword)}` block", fix)
            return None
        if not parent.kind and keyword not in KINDS:
            kinds = series([f"`{kind}`" for kind in KINDS])
            if keyword == "case":
                self._problems.add(header, f"a `case` belongs inside a {kinds} block")
            else:
                fix = did_you_mean(keyword, KINDS) or f"a block is {kinds}"
                self._problems.add(
                    _span(parent, block.keyword), f"unknown kind of block `{clip(keyword)}`", fix
                )
            return None
        scope = Scope(header, parent, parent.kind or KINDS[keyword])
        if block.label:
            name = self._name(block.label.text.strip('"'), _span(parent, block.label), siblings)
            scope.name = f"{parent.name}/{name}" if parent.kind else name
        elif not parent.kind:
            self._problems.add(header, f"a `{keyword}` block needs a name", f"write `{keyword} NAME {{`")
        return scope

    def _name(self, name: str, span: Span, siblings: dict[str, Span]) -> str:
        first = siblings.setdefault(name.lower(), span)
        if not name.strip():
            self._problems.add(span, "a name cannot be empty")
        elif "/" in name:
            self._problems.add(span, "a name cannot hold `/`, which joins the names of nested blocks")
        elif first is not span:
            self._problems.add(span, f"the name `{clip(name)}` is already taken, on line {first.line}")
        return name

    def _let(self, scope: Scope, statement: tree.Assignment) -> None:
        name = statement.name.text.lower()
        binding = bind(name, "let", statement.value, scope.header.document, statement.name, scope.level)
        first = scope.lets.setdefault(name, binding)
        if first is not binding:
            self._problems.add(binding.place, f"`let {clip(name)}` is set twice; first {_where(first)}")

    def _field(self, scope: Scope, statement: tree.Assignment) -> None:
        name, kind = statement.name.text.lower(), scope.kind
        if not (kind.has(name) if kind else name in FIELD_NAMES):
            self._refuse_field(scope, statement.name)
            return
        for field, setting in settings_of(statement, scope.header.document, scope.level):
            first = scope.fields.setdefault(field, setting)
            if first is not setting:
                self._problems.add(setting.binding.place, *set_twice(field, first, setting))

    def _refuse_field(self, scope: Scope, token: tree.Token) -> None:
        name, kind, span = token.text.lower(), scope.kind, _span(scope, token)
        if kind and name in FIELD_NAMES:
            owners = series([other.name for other in KINDS.values() if other.has(name)], "and")
            self._problems.add(
                span, f"a `{kind.name}` block has no field `{name}`", f"it is a field of {owners}"
            )
            return
        names = [*kind.shorthands, *kind.fields] if kind else FIELD_NAMES
        meant = SYNONYMS.get(name) or nearest(name, names)
        scope.misspelt += (name, *_SHORTHANDS.get(meant or name, (meant or name,)))
        own = Edit(f"for a name of your own, write `let {clip(token.text)} = ...`", ("let {}",))
        fix = option_hint(name) or (respelling(name, meant) if meant else own)
        self._problems.add(span, f"unknown field `{clip(token.text)}`", fix)

    def _use(self, scope: Scope, statement: tree.Use) -> None:
        span = _span(scope, statement.path)
        lets = self._lets_of(self._sources.key(statement.path.text, self._using[-1]), span)
        if lets is None:
            scope.lacks_lets = True
        elif not scope.used or scope.used is lets:
            scope.used = lets
        else:
            pair = (id(scope.used), id(lets))
            if pair not in self._unions:
                self._unions[pair] = scope.used | lets
                for name in sorted(scope.used.keys() & lets.keys()):
                    if (first := scope.used[name]) is not lets[name]:
                        message = f"this file sets `let {clip(name)}`, and so does {first.place}"
                        self._problems.add(span, message, "`use` each file in a block of its own")
                        break
            scope.used = self._unions[pair]

    def _lets_of(self, key: str, span: Span) -> dict[str, Binding] | None:
        if key in self._using:
            cycle = " -> ".join([*self._using[self._using.index(key) :], key])
            self._problems.add(span, f"a cycle of `use`: {cycle}")
            return None
        if len(self._using) > tree.MOST_NESTING:
            raise self._problems.fatal(span, f"nesting of `use` over {tree.MOST_NESTING} files is refused")
        if key not in self._exports:
            self._exports[key] = self._export(key, span)
        return self._exports[key]

    def _export(self, key: str, span: Span) -> dict[str, Binding] | None:
        try:
            document, statements = self._sources.open(key)
        except SourceError as error:
            for diagnostic in error.diagnostics:
                self._problems.add(diagnostic.span, diagnostic.message, diagnostic.fix)
            return None
        except InputError as error:
            self._problems.add(span, str(error), "the path is relative to the file that uses it")
            return None
        scope = Scope(Span(document, 0, 0))
        self._using.append(key)
        # Only its `let`s are taken, but a record embeds the whole file, so the rest is checked too.
        own_scopes = len(self.scopes)
        self._fill(scope, statements)
        self.used_scopes += self.scopes[own_scopes:]
        del self.scopes[own_scopes:]
        self._using.pop()
        self.documents[document] = len(self.documents)
        return None if scope.lacks_lets else scope.used | scope.lets

    def _override(self, text: str) -> tuple[tree.Assignment, Document]:
        document = as_document(text, "--set")
        statements = parse(document) if "=" in text else ()
        if len(statements) != 1 or not isinstance(statements[0], tree.Assignment) or statements[0].is_let:
            span = Span(document, 0, len(document.text))
            raise self._problems.fatal(span, "--set takes one NAME=VALUE", "as in --set n=512")
        self.documents[document] = len(self.documents)
        return statements[0], document


def settings_of(statement: tree.Assignment, document: Document, level: int) -> list[tuple[str, Setting]]:
    """List the fields that a statement sets: the one that it names, or all those of a shorthand."""
    name, value = statement.name.text.lower(), statement.value
    if name not in _SHORTHANDS:
        return [(name, Setting(bind(name, "field", value, document, statement.name, level), name))]
    fields, sizes = _SHORTHANDS[name], ungrouped(value)
    if name == "shape" and isinstance(sizes, tree.Chain) and sizes.operators == ("x", "x"):
        # Apart, the sizes may follow one another, and an error points at the one at fault.
        return [
            (field, Setting(bind(field, "field", size, document, statement.name, level), name))
            for field, size in zip(fields, sizes.operands, strict=True)
        ]
    binding = bind(name, "field", value, document, statement.name, level)
    return [
        (field, Setting(binding, name, at if name == "shape" else None)) for at, field in enumerate(fields)
    ]


def set_twice(field: str, first: Setting, second: Setting) -> tuple[str, str | None]:
    if first.written == second.written:
        fix = "to try several values, write a list or `case` blocks"
        return f"`{first.written}` is set twice; first {_where(first.binding)}", fix
    shorthand = first.written if first.written != field else second.written
    message = f"`{field}` is set twice: here, and by `{first.written}` {_where(first.binding)}"
    fields = series(_SHORTHANDS[shorthand], "and")
    return message, f"`{shorthand}` sets {fields}; only an inner scope can replace one"


def _where(binding: Binding) -> str:
    return "in another --set" if binding.level == OVERRIDE_LEVEL else f"on line {binding.place.line}"


def _span(scope: Scope, node: tree.Node) -> Span:
    return Span(scope.header.document, node.start, node.end)
