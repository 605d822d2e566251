"""Gives a file's errors and warnings, and offers their fixes as actions."""

from pathlib import Path

from lsprotocol import types

from wdsl.base.diagnostics import Diagnostic, clip
from wdsl.language.syntax import tree
from wdsl.lsp.buffer import Buffer

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def diagnostics(buffer: Buffer) -> list[types.Diagnostic]:
    return [_shown(buffer, each) for each in buffer.analysis.diagnostics]


def actions(buffer: Buffer, selection: types.Range) -> list[types.CodeAction]:
    """Offers the fixes of the problems on the selected lines."""
    offered = []
    for diagnostic in buffer.analysis.diagnostics:
        shown = _shown(buffer, diagnostic)
        if shown.range.start.line > selection.end.line or shown.range.end.line < selection.start.line:
            continue
        for span, text in diagnostic.replacements():
            uri, place = buffer.locate(span)
            old = clip(span.text.strip())
            offered.append(
                types.CodeAction(
                    f"Change `{old}` to `{clip(text.strip())}`" if text else f"Remove `{old}`",
                    types.CodeActionKind.QuickFix,
                    [shown],
                    edit=types.WorkspaceEdit({uri: [types.TextEdit(place, text)]}),
                )
            )
    return offered


def _shown(buffer: Buffer, diagnostic: Diagnostic) -> types.Diagnostic:
    """A problem in another file is shown at the `use` that leads there."""
    span, severity = diagnostic.span, _SEVERITIES[diagnostic.severity]
    message = f"{diagnostic.message}\n{diagnostic.fix}" if diagnostic.fix else diagnostic.message
    uri, place = buffer.locate(span)
    if buffer.holds(span):
        return types.Diagnostic(place, message, severity, source="wdsl")
    name = Path(span.document.name).name
    uses = [each.path for each in tree.walk(buffer.analysis.statements) if isinstance(each, tree.Use)]
    use = min(uses, key=lambda path: Path(path.text).name != name, default=tree.Node(0, 0))
    return types.Diagnostic(
        buffer.range(use.start, use.end),
        f"{name}:{span.line}:{span.column}: {message}",
        severity,
        source="wdsl",
        related_information=[types.DiagnosticRelatedInformation(types.Location(uri, place), message)],
    )
