"""The file that a user edits, as TOML or JSON."""

from pydantic import Field

from ledger.core.format.prior import Condition, Settings


class DraftFile(Settings):
    """A draft prior: the known conditions, and every setting that decides an outcome."""

    editor_schema: str | None = Field(default=None, alias="$schema", description="For editors. It is ignored.")
    known_conditions: list[Condition] = []
