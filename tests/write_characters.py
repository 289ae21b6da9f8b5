"""Write the character data of rules 1, so that a verifier needs no Unicode 3.2: `python -m tests.write_characters`."""

import json
import re
from itertools import groupby
from pathlib import Path
from unicodedata import ucd_3_2_0 as ucd

from ledger.core.protocols.rules import prose, text

FILE = Path(__file__).resolve().parents[1] / "schemas" / "characters-1.json"


def _ranges(codes):
    runs = ([code for _, code in run] for _, run in groupby(enumerate(codes), lambda pair: pair[1] - pair[0]))
    return [[run[0], run[-1]] for run in runs]


def generate():
    chars = [chr(code) for code in range(0x110000)]
    folded = [text._fold_char(char, False) for char in chars]
    numbered = [text._fold_char(char, True) for char in chars]
    unspaced = re.compile(f"[{prose.UNSPACED}]")
    tables = {
        "blank": _ranges(code for code, char in enumerate(chars) if text.is_blank(char)),
        "unspaced": _ranges(code for code, char in enumerate(chars) if unspaced.match(char)),
        "unassigned": _ranges(code for code, char in enumerate(chars) if ucd.category(char) == "Cn"),
        "dropped": _ranges(code for code, to in enumerate(folded) if not to),
        "space": _ranges(code for code, to in enumerate(folded) if to == " "),
        "mapped": {char: to for char, to in zip(chars, folded, strict=True) if to not in ("", " ", char)},
        "digits": {char: to for char, to, plain in zip(chars, numbered, folded, strict=True) if to != plain},
    }
    lines = (f"{json.dumps(name)}:{json.dumps(table, separators=(',', ':'))}" for name, table in tables.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    FILE.write_text(generate())
