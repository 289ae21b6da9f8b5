"""Floor 5: the command line. A command parses, calls one action and prints."""

import sys

from ledger import __version__


def main() -> None:
    if sys.argv[1:] == ["--version"]:  # before any library is loaded
        print(f"evidence-ledger {__version__}")
        return
    from ledger.cli.app import run

    sys.exit(run(sys.argv[1:]))
