"""Escapes names, which come from files that strangers wrote, so that they stay text wherever they appear."""

import re

NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?")

# An underscore between letters, as in q6_K, is no emphasis and stays readable.
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#>]|^[-+](?= )")
_MARKDOWN_ENTITY = re.compile(r"&(?=#?\w+;)")


def for_terminal(text: str) -> str:
    """Make the text one line, with control and direction characters spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def for_markdown(text: str) -> str:
    text = _MARKDOWN_ENTITY.sub("&amp;", for_terminal(text)).replace("<", "&lt;")
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", text)


def for_csv(text: str) -> str:
    """Make a whole cell. A leading apostrophe stops a spreadsheet from taking it for a formula."""
    text = for_terminal(text)
    if text.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(text):
        text = "'" + text
    if "," in text or '"' in text or ";" in text:
        return '"' + text.replace('"', '""') + '"'
    return text
