"""A ledger in formats that other tools read. A format's module yields its output piece by piece."""

from typing import Final, Literal, get_args

Format = Literal["sarif", "in-toto", "nquads", "jsonld", "markdown", "jsonl", "csv"]


FORMATS: Final[tuple[Format, ...]] = get_args(Format)
