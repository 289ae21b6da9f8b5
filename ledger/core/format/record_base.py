"""The fields that every signed record has."""

from typing import Annotated, Any, Final, Literal

from pydantic import Field, StringConstraints

from ledger.core.format.base import Count, Instant, Model, PublicKey, Sha256

CONTEXT: Final = "urn:evidence-ledger:context:1"
# The newest format. A record takes the oldest that can hold it, so that old releases can check as much as possible.
FORMAT: Final = 2
# What a sealed record shows in place of a text.
SEALED_TEXT: Final = "sealed"


class Evidence(Model):
    """A file in the record's own folder."""

    name: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._-]{0,79}$")]
    sha256: Sha256
    size: Count


class Record(Model):
    """The fields of every record."""

    context: Literal["urn:evidence-ledger:context:1"] = Field(alias="@context")
    type: str
    format: Annotated[int, Field(ge=1, le=FORMAT)]
    ledger: Sha256 | None
    signer: PublicKey
    created: Instant
    parents: list[Sha256]
    sealed: Sha256 | None
    evidence: list[Evidence]
    corpus_files: list[Sha256]

    def names(self) -> list[str]:
        """Return the hashes of the records that this one names, parents aside."""
        return []

    def concealed_fields(self) -> dict[str, Any]:
        """Return what a sealed record of this type shows in place of its content. See `sealing`."""
        return {}
