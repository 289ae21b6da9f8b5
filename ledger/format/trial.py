"""What a prior freezes for trials, and what a trial's start and receipt hold."""

from ledger.format.base import FindingId, Model, RunId, Seconds, Sha256


class Verification(Model):
    """A draft's `[verification]` table."""

    argv: list[str]
    timeout: Seconds = 60.0
    control: list[str] | None = None


class Probe(Model):
    """A command that exits 10 if a given file shows a known condition, and 0 if not."""

    argv: list[str]


class TrialPlan(Model):
    """The `trial` of a start."""

    subject: Sha256
    run: RunId
    finding: FindingId

    def concealed(self) -> "TrialPlan":
        """Return what a sealed start may show."""
        return self


class TrialReport(Model):
    """The `trial` of a receipt."""

    result: str

    def concealed(self) -> "TrialReport":
        """Return what a sealed receipt may show."""
        return self
