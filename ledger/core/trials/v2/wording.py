"""The sentences that version 2 adds to those of version 1, or words anew."""

from typing import Final

RESULT_TEXT: Final = {
    "demonstrated": "The command, or a test in it, fails on the original and passes with the repair.",
    "breaks": "The repair breaks a command or a test that did not fail without it.",
    "fixed": "The command that demonstrated the fault, or each test in it that did, passes on this code.",
    "still_fails": "The command that demonstrated the fault still fails on this code.",
}
REASON_TEXT: Final = {
    "setup_failed": "The setup fails before any repair, so the commands could not run.",
    "not_collected": "The tests could not be collected, so their failure says nothing about the code.",
    "no_report": "A command left no JUnit XML report that can be read, so no test is known to have run.",
    "flaky": "The same command on the same files ended in two ways.",
    "test_missing": "A test that demonstrated the fault is gone or skipped.",
}
GAP_TEXT: Final = {
    "tests_ran": "That any test ran: only an exit status was seen, and a repair that exits early gives that too.",
    "control_ran": "That the control ran any test: it wrote no report.",
    "report_honest": "That the report is honest. The code on trial runs with the tests, and can forge it.",
    "test_untouched": "That the code was mended and not a test: a test file, or one that a command names, changed.",
    "fix_complete": "That the fault is gone beyond what this command tests.",
}
