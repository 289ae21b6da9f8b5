"""A correction follows one rejected run. Each test breaks one condition of that, or only seems to."""

import pytest

from ledger.core.format.receipt import Corrected
from ledger.core.format.runtime import AgentPlan, AgentSpec
from tests.core.verify.books import Book
from tests.core.verify.cheats import correctable, correction
from tests.project import BAD

REFUSED = {"run.correction"}


@pytest.fixture
def book():
    return Book("empty")


def test_the_rejected_receipt_is_a_parent(book):
    prior, first = correctable(book)
    correction(book, prior, first, parents=[prior.sha256])
    assert book.codes() == REFUSED


@pytest.mark.parametrize("exists", [True, False])
def test_the_receipt_is_of_the_run_that_is_named(book, exists):
    prior, first = correctable(book)
    run = book.run(prior, BAD).record.run if exists else "20270101-000000-0000000000"
    correction(book, prior, first, corrects=Corrected(run=run, receipt=first.sha256))
    assert book.codes() == REFUSED


def test_a_correction_keeps_the_prior(book):
    _, first = correctable(book)
    correction(book, correctable(book)[0], first)
    assert book.codes() == REFUSED


def test_a_trial_corrects_nothing(book):
    prior, first = correctable(book)
    book.start(prior, kind="trial", corrects=Corrected(run=first.record.run, receipt=first.sha256))
    assert book.codes() == {"run.correction", "run.mismatch", "run.open"}


def test_fewer_corrections_than_the_prior_allows(book):
    prior = book.freeze(settings={"limits": {"corrections": 3}}, rules=2, prompt_builder=2)
    correction(book, prior, book.run(prior, BAD))
    found = book.verify()
    assert (found.result, found.runs["rejected"], found.corrections) == ("verified", 2, {"rejected": 1})


@pytest.mark.parametrize(
    ("lost", "codes"), [(0, {"link.dangling", "file.unbound"}), (1, {"link.dangling", "run.open"})]
)
def test_a_lost_prior_or_receipt_is_reported_as_that(book, lost, codes):
    made = correctable(book)
    correction(book, *made)
    book.delete(made[lost].path)
    book.rewrite()
    assert book.codes() == codes


def test_a_sealed_agent_is_not_compared(book):
    prior = book.freeze(settings={"limits": {"corrections": 1}}, rules=2, prompt_builder=2, sealed=True)
    agent = AgentPlan(spec=AgentSpec(), command=["agent"])
    start = book.start(prior, agent=agent)
    correction(book, prior, book.finish(prior, start, BAD), agent=agent)
    book.reveal(start, prior_sha256=prior.sha256)
    assert book.codes() == {"evidence.sealed"}
