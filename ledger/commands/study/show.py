"""Reading studies. The whole ledger is verified first, and no key is needed."""

from dataclasses import dataclass
from typing import Any

from ledger.arguments import StrPath
from ledger.commands.read import reading
from ledger.core.format.errors import UsageError
from ledger.core.format.result import Result
from ledger.query.not_found import not_found
from ledger.query.studies import StudyShown, all_studies
from ledger.recording.studies import choose


@dataclass(frozen=True)
class StudyListing(Result):
    """`result` is the verifier's, for the whole ledger."""

    result: str
    studies: list[StudyShown]

    def __bool__(self) -> bool:
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        return 1 if self.result == "failed" else 0


def listing(source: StrPath, **options: Any) -> StudyListing:
    with reading(source, **options) as (_, read):
        return StudyListing(read.verification.result, all_studies(read))


def show(source: StrPath, reference: str, **options: Any) -> StudyShown:
    found = listing(source, **options)
    studies = {study.sha256: study for study in found.studies}
    try:
        return studies[choose(reference, {id: study.name for id, study in studies.items()})]
    except UsageError as unknown:
        raise not_found(unknown, found.result) from None
