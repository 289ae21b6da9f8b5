"""The command line. A command parses, calls the public API and prints."""

import gc
import os
import sys

from ledger import __version__


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, as by `2>&-`. In this order, each gets its own number back.
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    if sys.argv[1:] == ["--version"]:  # before any library is loaded
        print(f"evidence-ledger {__version__}")
        return
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:  # noqa: SLF001
        # Records and git name files in UTF-8, whatever the locale. Python can be told so only as it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Imports and verification both build many objects that live to the end, so most collections would find nothing.
    gc.set_threshold(200_000, 100, 100)
    from ledger.cli.app import run

    status = run(sys.argv[1:])
    gc.freeze()  # spares the collections at exit
    sys.exit(status)
