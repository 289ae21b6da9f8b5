"""The parts of a triage. A case is derived and never signed, so a triage names one of its findings."""

from typing import Literal

from ledger.core.format.base import FindingId, Model, Sha256

TriageStatus = Literal["open", "accepted", "dismissed", "wont_fix", "fixed"]


class Cited(Model):
    """One admitted finding of the receipt `subject`."""

    subject: Sha256
    finding: FindingId


class Triaged(Cited):
    """The case of that finding, as it stood in the code of `priors`.

    `replaces` are the triages, reviews and retests of the case that the signer had before them.
    """

    priors: list[Sha256]
    replaces: list[Sha256]
