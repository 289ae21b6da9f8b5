"""A prior's content, opened: all that the prompt and the rules depend on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from ledger.core.format.prior import Condition, CorpusFile, Manifest, Settings


class Unavailable(LookupError):
    """The frozen bytes of a corpus file are not at hand. The argument is its path."""


@dataclass(frozen=True)
class Frozen:
    """`read` returns a corpus file's frozen bytes, already checked against its hash, or raises `Unavailable`."""

    conditions: list[Condition]
    settings: Settings
    manifest: Manifest
    read: Callable[[CorpusFile], bytes]
    rules: int = 1
    prompt_builder: int = 1

    @cached_property
    def files(self) -> dict[str, CorpusFile]:
        return {file.path: file for file in self.manifest.files}

    @cached_property
    def condition_ids(self) -> frozenset[str]:
        return frozenset(condition.id for condition in self.conditions)
