"""A small editor, which talks to `wdsl lsp` over its standard input and output."""

import json
import re
import subprocess
import sys
from itertools import count

CARET = "‸"


def position(text, offset):
    """Counts as the protocol does: lines end at CR, LF or both, and columns are UTF-16 units."""
    lines = re.split("\r\n|\r|\n", text[:offset])
    return {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le")) // 2}


def offsets(text, place):
    positions = [position(text, offset) for offset in range(len(text) + 1)]
    return positions.index(place["start"]), positions.index(place["end"])


def covered(text, place):
    return text[slice(*offsets(text, place))]


def edited(text, edits):
    [edit] = edits
    start, end = offsets(text, edit["range"])
    return text[:start] + edit["newText"] + text[end:]


class Editor:
    def __init__(self, directory, capabilities=None):
        self.directory, self._numbers, self._open = directory, count(1), set()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "wdsl", "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        start = {"processId": None, "rootUri": directory.as_uri(), "capabilities": capabilities or {}}
        self.capabilities = self.request("initialize", start)["capabilities"]
        self._send(method="initialized", params={})

    def uri(self, name="main.wl"):
        return name if ":" in name else (self.directory / name).as_uri()

    def request(self, method, params=None):
        number = next(self._numbers)
        self._send(id=number, method=method, params=params)
        answer = self._wait_for(lambda message: message.get("id") == number)
        assert "error" not in answer, answer
        return answer["result"]

    def write(self, text, name="main.wl", watch=None):
        """Opens or changes a file, and returns the diagnostics that follow for it, or for `watch`."""
        document = {"uri": self.uri(name), "version": next(self._numbers)}
        if name in self._open:
            change = {"textDocument": document, "contentChanges": [{"text": text}]}
            self._send(method="textDocument/didChange", params=change)
        else:
            opened = {"textDocument": document | {"languageId": "wl", "text": text}}
            self._send(method="textDocument/didOpen", params=opened)
        self._open.add(name)
        found = self._published(name, document["version"])
        return self._published(watch) if watch else found

    def close(self, name, watch=None):
        self._open.remove(name)
        self._send(method="textDocument/didClose", params={"textDocument": {"uri": self.uri(name)}})
        found = self._published(name)
        return self._published(watch) if watch else found

    def ask(self, feature, marked, name="main.wl", **more):
        """Writes the text without its caret, and asks about the place where that stood."""
        self.write(marked.replace(CARET, ""), name)
        place = position(marked, max(0, marked.find(CARET)))
        about = {"textDocument": {"uri": self.uri(name)}, "position": place}
        return self.request(f"textDocument/{feature}", about | more)

    def actions(self, diagnostic):
        about = {"textDocument": {"uri": self.uri()}, "range": diagnostic["range"]}
        return self.request("textDocument/codeAction", about | {"context": {"diagnostics": [diagnostic]}})

    def quit(self):
        self.request("shutdown")
        self._send(method="exit")
        self.process.communicate(timeout=30)
        return self.process.returncode

    def _published(self, name, version=None):
        def is_wanted(message):
            params = message.get("params", {})
            return params.get("uri") == self.uri(name) and version in (None, params.get("version"))

        return self._wait_for(is_wanted)["params"]["diagnostics"]

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0"} | message).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def _wait_for(self, is_wanted):
        while True:
            headers = b"".join(iter(lambda: self.process.stdout.readline().strip(), b""))
            message = json.loads(self.process.stdout.read(int(re.search(rb"Length: (\d+)", headers)[1])))
            assert message.get("method") != "window/showMessage", message
            if is_wanted(message):
                return message
