"""`bundle.json`: which finding a bundle is about. Nobody signs it, so anyone with a clone can make a bundle."""

from typing import Annotated, Final, Literal

from pydantic import Field

from ledger.core.format import strictjson
from ledger.core.format.base import FindingId, Model, Sha256

VERSION: Final = 1

README: Final = "README.md"
PATCH: Final = "repair.patch"
# Below this lie the index, the links, and a part of the ledger in the ledger's own layout.
FOLDER: Final = "evidence-ledger/"
INDEX: Final = f"{FOLDER}bundle.json"
LINKS: Final = f"{FOLDER}links/"

_Number = Annotated[int, Field(ge=0, le=10**9)]


class Attempts(Model):
    """The sender's counts: runs of this prior and of the whole ledger, and trials of this finding."""

    runs: _Number
    ledger_runs: _Number
    trials: _Number
    demonstrated: _Number


class Index(Model):
    """`receipt` is that of the run which reported `finding`, and `trial` the receipt of one trial of it."""

    bundle: Literal[1]
    receipt: Sha256
    finding: FindingId
    trial: Sha256 | None
    attempts: Attempts


class LaterVersion(ValueError):
    """A later release made this bundle."""


def encode(index: Index) -> bytes:
    return strictjson.dumps(index.to_json())


def parse(data: bytes) -> Index:
    """Raises `LaterVersion`, or another `ValueError`. An index has one spelling, so no byte of it is free."""
    fields = strictjson.loads(data)
    if isinstance(fields, dict) and type(version := fields.get("bundle")) is int and version > VERSION:
        raise LaterVersion
    index = Index.model_validate(fields)
    if encode(index) != data:
        raise ValueError("it is not spelled as a bundle spells it")
    return index
