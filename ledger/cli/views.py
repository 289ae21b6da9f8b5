"""Printing a view of a verified ledger."""

import os
import sys
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

from ledger.cli import output

if TYPE_CHECKING:
    from ledger import Problem
    from ledger.render.terminal.screen import Screen


def screen() -> "Screen":
    import shutil

    from ledger.render.terminal.screen import Screen

    terminal = sys.stdout.isatty()
    forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
    colour = not os.environ.get("NO_COLOR") and (forced or (terminal and os.environ.get("TERM") != "dumb"))
    return Screen(colour, min(shutil.get_terminal_size().columns, 120) if terminal else None)


def print_view(value: Any, as_json: bool, lines: Iterable[str]) -> None:
    """`Screen` has made these lines inert, and `output.say` would spell out their colours."""
    from ledger.render.terminal.screen import joined

    if as_json:
        output.document(value)
        return
    rest = iter(lines)
    while batch := list(islice(rest, 1000)):
        output.raw(joined(batch).encode(sys.stdout.encoding or "utf-8", "backslashreplace"))


def exit_status(result: str, problems: "list[Problem]") -> int:
    """Say it again on stderr, where neither a pipe nor a long listing can hide it."""
    from ledger.render.words import banner

    if result != "verified":
        output.note(f"warning: {banner(result, problems)}")
    return int(result == "failed")
