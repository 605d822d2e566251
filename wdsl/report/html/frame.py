"""Makes a whole page that loads nothing: its styles, Vega-Lite and the data are all inside it."""

import base64
import hashlib
from collections.abc import Iterable
from importlib import resources
from importlib.metadata import version

import vl_convert

from wdsl.hardware.build_cache import cached
from wdsl.report.html import markup
from wdsl.report.html.vega import CONFIG

_SNIPPET = "window.vegaEmbed = vegaEmbed;"
"""Given no snippet, vl-convert starts V8, which reserves 32 GiB of addresses and dies under `ulimit -v`."""


def framed(title: str, body: Iterable[str]) -> str:
    own = resources.files(__package__)
    libraries = cached("pages", (version("vl-convert-python"), _SNIPPET), _bundle).decode()
    script = libraries + "\n" + (own / "page.js").read_text("utf-8")
    # Only this script may run, and nothing may be fetched, whatever a record holds.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return "\n".join(
        (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{markup.text(title)} - wdsl</title>",
            f"<style>\n{(own / 'page.css').read_text('utf-8')}</style>\n</head>\n<body>",
            f"<h1>{markup.text(title)}</h1>",
            *body,
            "<footer>Made by wdsl, with charts by Vega and Vega-Lite (BSD 3-Clause).</footer>",
            markup.data(CONFIG, ' id="config"'),
            f"<script>{script}</script>\n</body>\n</html>",
        )
    )


def _bundle() -> bytes:
    """Bundle Vega and Vega-Lite, which takes two seconds."""
    return vl_convert.javascript_bundle(_SNIPPET).encode()
