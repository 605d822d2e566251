"""Applies `--set NAME=VALUE`, which acts as a scope inside every innermost case."""

from collections.abc import Callable

from wdsl.base.diagnostics import Problems, clip, did_you_mean
from wdsl.language.evaluate.bindings import Binding, Setting, bind
from wdsl.language.evaluate.scopes import OVERRIDE_LEVEL, Outline, set_twice, settings_of
from wdsl.language.vocabulary import option_hint
from wdsl.model.kinds import FIELD_NAMES


class Overrides:
    """Each override sets the `let` of its name if the case sees one, and otherwise the field."""

    def __init__(self, outline: Outline, problems: Problems) -> None:
        self._outline, self._problems = outline, problems
        self.lets: dict[str, Binding] = {}
        self._settings: dict[str, list[tuple[str, Setting]]] = {}
        self._taken: set[str] = set()
        for statement, document in outline.overrides:
            name = statement.name.text.lower()
            binding = bind(name, "let", statement.value, document, statement.name, OVERRIDE_LEVEL)
            if self.lets.setdefault(name, binding) is not binding:
                problems.add(binding.place, f"`{clip(name)}` is set twice; first in another --set")
            self._settings[name] = settings_of(statement, document, OVERRIDE_LEVEL)

    def settings(self, let: Callable[[str], object], takes: Callable[[Setting], bool]) -> dict[str, Setting]:
        """Give the fields that are overridden in a case that sees these `let`s and takes these settings."""
        chosen: dict[str, Setting] = {}
        for name, settings in self._settings.items():
            if let(name):
                self._taken.add(name)
                continue
            for field, setting in settings:
                if takes(setting):
                    self._taken.add(name)
                    if (first := chosen.setdefault(field, setting)) is not setting:
                        self._problems.add(setting.binding.place, *set_twice(field, first, setting))
        return chosen

    def report_untaken(self) -> None:
        scopes = self._outline.scopes
        for name, binding in self.lets.items():
            if name not in self._taken:
                lets = dict.fromkeys([*(let for scope in scopes for let in scope.lets), *scopes[0].used])
                if name in FIELD_NAMES or name in lets:
                    self._problems.add(binding.place, f"no block in this file takes `{clip(name)}`")
                else:
                    fix = option_hint(name) or did_you_mean(name, [*lets, *FIELD_NAMES])
                    self._problems.add(binding.place, f"no `let` or field is called `{clip(name)}`", fix)
