"""The bar appears only on a terminal, and only for work that takes a while."""

import io
import sys

import pytest

from ledger import Ledger
from ledger.cli import output


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("seconds", "drawn"), [(0.1, False), (2, True)])
def test_slow_work_draws_a_bar(monkeypatch, seconds, drawn):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(output.time, "monotonic", lambda: 0)
    with output.progress() as show:
        monkeypatch.setattr(output.time, "monotonic", lambda: seconds)
        show(30, 90)
    assert ("30 of 90" in sys.stderr.getvalue()) == drawn


def test_a_pipe_gets_none(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with output.progress() as show:
        assert show is None


def test_verify_reports_its_progress(project):
    project.run()
    seen = []
    assert Ledger.open(project.path).verify(progress=lambda *counts: seen.append(counts))
    assert seen
