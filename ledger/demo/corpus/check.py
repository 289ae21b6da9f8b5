"""Checks of fares.py: `check.py sums`, or `check.py unreadable`. Nothing here loads boarding.py."""

import sys

from fares import takings

if sys.argv[1] == "sums":
    sys.exit(takings(["3", "4"]) != 7)

try:
    takings(["3", "four"])
except ValueError:
    sys.exit(0)
sys.exit("An unreadable fare went unnoticed.")
