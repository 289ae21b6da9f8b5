"""Other people's text in a README. It stands only in code blocks, where a code host makes no link, image or mention."""

import re
from typing import Final

WIDTH: Final = 90
FIELD_CHARACTERS: Final = 270
QUOTE_LINES: Final = 5

_HIDDEN: Final = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ufff9-\ufffb"
    "\U000e0000-\U000e007f]"
)


def block(language: str, lines: list[str]) -> str:
    """The fence is longer than any run of backticks inside, so the text cannot end it."""
    body = _HIDDEN.sub(lambda found: f"\\u{{{ord(found[0]):x}}}", "\n".join(lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "..."


def field(label: str, text: str) -> list[str]:
    lines: list[str] = []
    for word in cut(" ".join(re.findall("[^ \t\r\n]+", text)), FIELD_CHARACTERS).split(" "):
        if lines and len(lines[-1]) + 1 + len(word) <= WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [f"{'' if number else label + ':':<10}{line}" for number, line in enumerate(lines)]


def quoted(code: str) -> list[str]:
    lines = code.replace("\r\n", "\n").strip("\n").split("\n")
    return [f"> {cut(line, WIDTH)}" for line in lines[:QUOTE_LINES]] + ["> ..."] * (len(lines) > QUOTE_LINES)


def command(words: list[str]) -> str:
    """Spell words for a POSIX shell. Nothing is cut: half a command may do something else."""
    return " ".join(
        word if re.fullmatch("[A-Za-z0-9_./-]+", word) else "'" + word.replace("'", "'\\''") + "'" for word in words
    )
