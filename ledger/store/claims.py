"""An agent's claim, which may have any shape, and the place in a frozen file that it quotes."""

import shlex
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ledger.core.format.prior import Frozen, Unavailable
from ledger.core.protocols.rules.shape import OPTIONAL

# A thousand findings may quote one large file, and then share one copy of its text.
_decoded = lru_cache(maxsize=32)(bytes.decode)


@dataclass(frozen=True)
class Repair:
    before: str
    after: str


@dataclass(frozen=True)
class Related:
    """`path` is as the agent wrote it; the finding's own `related` has the file that it resolves to."""

    path: str
    quote: str
    after: str | None


@dataclass(frozen=True)
class ClaimedReproducer:
    """`command` is for a shell, and `files` maps each path to its text."""

    command: str
    files: dict[str, str]


@dataclass(frozen=True)
class Claim:
    """The agent's own words, unescaped. A field that is absent or of the wrong type is empty.

    `rule`, `level` and `region` are a scanner's: `quote[region[0]:region[1]]` is what it marked, which may be nothing.
    """

    condition: str
    path: str
    quote: str
    why_it_matters: str
    evidence: list[str]
    novelty: str
    known_condition_id: str
    confidence_basis: str
    not_established: list[str]
    repair: Repair | None
    extra: Any
    severity: str = ""
    related: list[Related] = field(default_factory=list)
    reproducer: ClaimedReproducer | None = None
    rule: str = ""
    level: str = ""
    region: tuple[int, int] | None = None
    expected: Related | None = None
    fingerprint: str = ""


def read_claim(raw: Any) -> Claim:
    fields = raw if isinstance(raw, dict) else {}

    def text(name: str) -> str:
        return value if isinstance(value := fields.get(name), str) else ""

    def texts(name: str) -> list[str]:
        value = fields.get(name)
        return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]

    def sound(name: str) -> bool:
        return fields.get(name) is not None and not OPTIONAL[name](fields[name])

    repair = fields.get("repair")
    before, after = (repair.get("before_exact"), repair.get("after_exact")) if isinstance(repair, dict) else (0, 0)
    return Claim(
        condition=text("condition"),
        path=text("path"),
        quote=text("exact_bytes"),
        why_it_matters=text("why_it_matters"),
        evidence=texts("evidence"),
        novelty=text("novelty"),
        known_condition_id=text("known_condition_id"),
        confidence_basis=text("confidence_basis"),
        not_established=texts("not_established"),
        repair=Repair(before, after) if isinstance(before, str) and isinstance(after, str) else None,
        extra=fields.get("extra"),
        severity=text("severity") if sound("severity") else "",
        related=[
            Related(place["path"], place["exact_bytes"], place.get("after_exact"))
            for place in (fields["related"] if sound("related") else ())
        ],
        reproducer=_reproducer(fields["reproducer"]) if sound("reproducer") else None,
        expected=Related(fields["expected"]["path"], fields["expected"]["exact_bytes"], None)
        if sound("expected")
        else None,
        fingerprint=text("fingerprint"),
        rule=text("rule"),
        level=text("level"),
        region=_within(text("exact_bytes"), *fields["region"]) if sound("region") else None,
    )


def _within(quote: str, start: int, end: int) -> tuple[int, int]:
    return min(start, len(quote)), min(end, len(quote))


def _reproducer(fields: dict[str, Any]) -> ClaimedReproducer:
    command = fields["command"]
    files = {file["path"].removeprefix("./"): file["text"] for file in fields.get("files") or ()}
    return ClaimedReproducer(command if isinstance(command, str) else shlex.join(command), files)


@dataclass(frozen=True)
class QuotedText:
    """The quote is `text[start:end]`, where `text` is the whole frozen file.

    Lines end at line feeds and count from 1. Columns count code points from 1, and the end is exclusive.
    """

    path: str
    sha256: str
    text: str
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.text.rfind("\n", 0, self.start)

    @property
    def end_line(self) -> int:
        return self.text.count("\n", 0, self.end) + 1

    @property
    def end_column(self) -> int:
        return self.end - self.text.rfind("\n", 0, self.end)


def locate(frozen: Frozen, path: str, quote: str) -> QuotedText | None:
    """Find a quote afresh, since a recorded line is only the signer's word. It must occur exactly once."""
    if not quote or (file := frozen.files.get(path)) is None:
        return None
    try:
        text = _decoded(frozen.read(file))
    except (Unavailable, UnicodeDecodeError):
        return None
    start = text.find(quote)
    if start < 0 or text.find(quote, start + 1) >= 0:
        return None
    return QuotedText(path, file.sha256, text, start, start + len(quote))
