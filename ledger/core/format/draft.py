"""The file that a user edits, as TOML or JSON."""

from typing import Literal

from pydantic import Field

from ledger.core.format.prior import Condition, Settings


class DraftFile(Settings):
    """A draft prior: the known conditions, and every setting that decides an outcome."""

    editor_schema: str | None = Field(default=None, alias="$schema", description="For editors. It is ignored.")
    # A prior says which of the two "auto" came to.
    presentation: Literal["inline", "workspace", "auto"] = "inline"  # type: ignore[assignment]
    rules: Literal[1, 2] | None = Field(default=None, description="The version of the rules. Left out, the newest.")
    known_conditions: list[Condition] = []
