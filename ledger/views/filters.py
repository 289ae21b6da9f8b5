"""Choosing runs: by id, prior, outcome, cited path and date."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from fnmatch import fnmatchcase
from typing import Final

from ledger.core.errors import UsageError, suggestion
from ledger.core.format import receipt
from ledger.core.format.challenge import CHALLENGE_EXIT
from ledger.core.format.trial import TRIAL_EXIT
from ledger.store.reading import Reading, RecordedFinding, RunView

OUTCOMES: Final = (*receipt.RUN_OUTCOMES, "open", "conflict", "invalid", "tried", *TRIAL_EXIT, *CHALLENGE_EXIT)

_UNITS: Final = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}


@dataclass(frozen=True)
class Filter:
    """A run passes if it meets one value of every field that is given. `since` and `until` are inclusive instants."""

    priors: frozenset[str] = frozenset()
    outcomes: frozenset[str] = frozenset()
    paths: tuple[str, ...] = ()
    since: str | None = None
    until: str | None = None

    def passes(self, run: RunView) -> bool:
        created = run.entry.created
        return (
            (not self.priors or run.prior_sha256 in self.priors)
            and (self.since or created) <= created <= (self.until or created)
            and (not self.outcomes or not self.outcomes.isdisjoint(_outcomes(run)))
            and (not self.paths or any(self.cites(it.path or it.claim.path) for it in _findings(run)))
        )

    def cites(self, path: str) -> bool:
        path = plain_path(path)
        return bool(path) and any(
            wanted in (path, ".") or path.startswith(f"{wanted}/") or fnmatchcase(path, wanted) for wanted in self.paths
        )


def _outcomes(run: RunView) -> list[str]:
    if run.invalid:  # whatever it says of itself
        return ["invalid"]
    reports = (it.record.trial or it.record.challenge for it in run.receipts if run.kind != "judgment")
    results = [report.result for report in reports if report]
    return [run.outcome, *(receipt.outcome for receipt in run.receipts), *results]


def _findings(run: RunView) -> list[RecordedFinding]:
    """Return a judgment's findings, or the one that a trial tries."""
    plan = (run.start.trial or run.start.challenge) if run.kind != "judgment" else None
    judged = run.reading.run(plan.run) if plan else run
    found = [finding for receipt in (judged.receipts if judged else ()) for finding in receipt.findings]
    return [finding for finding in found if plan is None or finding.id == plan.finding]


def plain_path(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./").rstrip("/") or path[:1]


def priors(reading: Reading, reference: str) -> set[str]:
    """A name takes in every version, since a filter must not hide how earlier versions fared. A hash takes one."""
    text = plain_path(reference)
    stem = text.rpartition("/")[2].rpartition(".")[0]
    known = reading.priors.items()
    found = (
        {id for id, prior in known if prior.name == text}
        or {id for id, _ in known if len(text) >= 6 and id.startswith(text.lower())}
        or {id for id, prior in known if f"/{text.removesuffix('/prior.json')}/prior.json".endswith(prior.entry.path)}
        or {id for id, prior in known if prior.name == stem and text.endswith((".toml", ".json"))}
    )
    if not found:
        names = sorted({prior.name for _, prior in known})
        advice = suggestion(reference, names) or (f" The ledger has: {', '.join(names[:20])}." if names else "")
        raise UsageError("prior.unknown", f'No prior "{reference}" is frozen.{advice}')
    return found


def instant(value: str | date | None, flag: str, now: datetime) -> str | None:
    """Spell a time as records do. A day means its first moment for `--since`, and its last for `--until`."""
    if value is None:
        return None
    try:
        moment = _moment(value, now) if isinstance(value, str) else value
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time.max if flag == "--until" else time.min)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        forms = "2026-03-31, 2026-03-31T14:00 (UTC unless it has an offset), today, yesterday, 12h, 7d or 2w"
        raise UsageError("filter.date", f'{flag} "{value}" is not a date. Write it like {forms}.') from None
    return f"{moment.replace(tzinfo=None).isoformat(timespec='milliseconds')}Z"


def _moment(text: str, now: datetime) -> date:
    word = text.strip().lower()
    if word in ("today", "yesterday"):
        return now.date() - timedelta(days=word == "yesterday")
    if ago := re.fullmatch(r"([0-9]{1,6}) ?(h|d|w)(?:ours?|ays?|eeks?)?(?: ago)?", word):
        return now - int(ago[1]) * _UNITS[ago[2]]
    return date.fromisoformat(word) if len(word) <= 10 else datetime.fromisoformat(word.upper())
