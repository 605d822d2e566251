"""Write the record's JSON Schema from its Python types. A test keeps the two in step."""

import json
from pathlib import Path

import msgspec

from wdsl.model import Record
from wdsl.model.record import VERSION

PATH = Path(__file__).resolve().parent.parent / "wdsl" / "record.schema.json"


def schema_text() -> str:
    header = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"wdsl record, version {VERSION}",
    }
    return json.dumps(header | msgspec.json.schema(Record), indent=1) + "\n"


if __name__ == "__main__":
    PATH.write_text(schema_text(), encoding="utf-8")
