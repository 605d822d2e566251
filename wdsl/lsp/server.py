"""Speaks the protocol on standard input and output, and hands each request to its module."""

import asyncio
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from wdsl.base.errors import InputError
from wdsl.base.version import __version__
from wdsl.language.syntax.format import format_text
from wdsl.lsp.buffer import Buffer
from wdsl.lsp.completion import completion
from wdsl.lsp.definition import definition
from wdsl.lsp.diagnostics import actions, diagnostics
from wdsl.lsp.hover import hover

_PAUSE_SECONDS = 0.003
"""Changes that come within this time of each other are checked once, so a slow check builds no queue."""


class _Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("wdsl", __version__, types.TextDocumentSyncKind.Full)
        self._buffers: dict[str, Buffer] = {}
        self._check: asyncio.TimerHandle | None = None

    def buffer(self, uri: str) -> Buffer:
        if uri not in self._buffers:
            documents = self.workspace.text_documents.values()
            texts = {Path(each.path).absolute(): each.source for each in documents}
            document = self.workspace.get_text_document(uri)
            path = Path(document.path).absolute()
            self._buffers[uri] = Buffer(uri, path, texts | {path: document.source}, document.position_codec)
        return self._buffers[uri]

    def changed(self, uri: str) -> None:
        """Checks the file again soon, and with it the open files that may use it."""
        self._buffers = {
            other: buffer
            for other, buffer in self._buffers.items()
            if other != uri and not buffer.analysis.has_uses
        }
        if self._check:
            self._check.cancel()
        self._check = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._publish, uri)

    def _publish(self, first: str) -> None:
        for document in sorted(self.workspace.text_documents.values(), key=lambda each: each.uri != first):
            found = diagnostics(self.buffer(document.uri))
            self.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(document.uri, found, document.version)
            )


def serve() -> None:
    server = _Server()

    def at(params: types.HoverParams | types.CompletionParams | types.DefinitionParams) -> tuple[Buffer, int]:
        buffer = server.buffer(params.text_document.uri)
        return buffer, buffer.offset(params.position)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        server.changed(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        server.changed(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        server.changed(params.text_document.uri)
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))

    @server.feature(
        types.TEXT_DOCUMENT_CODE_ACTION,
        types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix]),
    )
    def code_action(params: types.CodeActionParams) -> list[types.CodeAction]:
        return actions(server.buffer(params.text_document.uri), params.range)

    @server.feature(
        types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["(", "[", "."])
    )
    def complete(params: types.CompletionParams) -> list[types.CompletionItem]:
        return completion(*at(params))

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def explain(params: types.HoverParams) -> types.Hover | None:
        return hover(*at(params))

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    def define(params: types.DefinitionParams) -> types.Location | None:
        return definition(*at(params))

    @server.feature(types.TEXT_DOCUMENT_FORMATTING)
    def lay_out(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        buffer = server.buffer(params.text_document.uri)
        try:
            formatted = format_text(buffer.text, buffer.path.name)
        except InputError:  # The editor already shows the syntax errors.
            return None
        return (
            [] if formatted == buffer.text else [types.TextEdit(buffer.range(0, len(buffer.text)), formatted)]
        )

    server.start_io()
