"""Lines for a terminal. Text is made inert before it is coloured, so the only escapes are ours."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Final

from ledger.render.text import for_logs, inert, one_line
from ledger.wording import abridged

# No style is green: nothing that a view shows has been found true.
_SGR: Final = {
    "bold": "1",
    "dim": "2",
    "mark": "1;4",
    "note": "36",
    "warn": "33",
    "bad": "1;31",
    "alarm": "1;97;41",
    "-": "31",
    "+": "36",
    "@": "2",
}
_TONES: Final = {
    "note": "accepted admitted demonstrated upheld reproduced withstood",
    "warn": "rejected open conflict blind no_effect not_fixed inconclusive reclassified incomplete undecided",
    "bad": "failed refused abandoned breaks refuted disputed fails",
    "alarm": "invalid",
}
_TONE: Final = {label: tone for tone, labels in _TONES.items() for label in labels.split()}


def joined(lines: Iterable[str]) -> str:
    return _defused("".join(f"{line}\n" for line in lines))


def _defused(text: str) -> str:
    # No line of a view begins with anybody else's text.
    return for_logs(text, lines=False)


@dataclass(frozen=True)
class Screen:
    """`width` is None for a pipe, whose lines are never folded."""

    colour: bool = False
    width: int | None = None

    def paint(self, text: str, style: str = "") -> str:
        text = one_line(text)
        return f"\x1b[{_SGR[style]}m{text}\x1b[0m" if self.colour and text and style in _SGR else text

    def label(self, label: str, width: int = 0) -> str:
        return self.paint(label.upper() if label == "invalid" else label, _TONE.get(label, "")) + " " * (
            width - len(label)
        )

    def prose(self, text: str, indent: int = 0, style: str = "", hang: int = 0) -> Iterator[str]:
        """Fold one paragraph."""
        for number, line in enumerate(self._fold(one_line(abridged(text)), indent + hang)):
            yield " " * (indent + (hang if number else 0)) + self.paint(line, style)

    def quoted(self, text: str, indent: int) -> Iterator[str]:
        """Set off somebody else's text, so that no line of it can pass for one of ours."""
        bar = " " * indent + self.paint("|", "dim")
        for paragraph in inert(abridged(text)).rstrip("\n").expandtabs(4).split("\n"):
            yield from (f"{bar} {line}".rstrip() for line in self._fold(paragraph, indent + 2))

    def pieces(self, code: str, indent: int) -> list[str]:
        """Cut a line of code to the width, so that the terminal does not start a line of its own with the rest."""
        text = _defused(inert(code)).expandtabs(4)
        room = max(self.width - indent, 20) if self.width else len(text) + 1
        return [text[at : at + room] for at in range(0, len(text), room)] or [""]

    def _fold(self, text: str, indent: int) -> list[str]:
        text = _defused(text)
        if self.width is None or len(text) <= self.width - indent:
            return [text]
        return textwrap.wrap(text, max(self.width - indent, 20), break_on_hyphens=False) or [""]
