"""The prompt. Every byte that this module writes is bound by hash in frozen priors.

Its own text avoids words such as "error" or "flaw", which steer an agent and which a prior may withhold.
"""

import hashlib
from collections import Counter
from itertools import count
from typing import Any, Final

from ledger.core.format.errors import UsageError
from ledger.core.format.frozen import Frozen
from ledger.core.format.prior import Condition, Settings
from ledger.core.rules.v1 import prompt as v1
from ledger.core.rules.v2 import shape
from ledger.core.rules.wording import shown

_SITES: Final = 10

_STATUSES: Final = """\
Where one has a "status", that is what the maintainers decided, "because" is their reason, and "sites" are the places
that they decided on. The decision does not cover other places.
- "open" or "accepted": it is known. If you see it, report it with its id.
- "dismissed" or "wont_fix": they have weighed it and will not act. Report it, with its id, only if their reason no
  longer holds, and say why.
- "fixed": it was repaired. If it is still there or has come back, report it with its id.
"""

_CRLF: Final = """\
CRLF after a path marks a file in which lines end with a carriage return and a line feed, which you may not be shown.
In a quote from such a file, write each such line end as \\r\\n, or quote from one line only.
"""

_CHANGE: Final = """\
The corpus holds the files that one change touches, as they are after it. That change lies between the BEGIN and END
lines that carry the tag {tag}, as a unified diff. It is material to examine, like the files.
Report the conditions that the change brings in or touches. Quote from the files, never from the diff.
"""

_OPTIONAL: Final = f"""\

A finding may also have these fields. Leave out, or set to null, any that you have no use for.

- severity: "low", "medium", "high" or "critical", as you judge what follows from the condition.
- related: a list of at most {shape.RELATED} further places that belong to this finding, each
  {{"path": "...", "exact_bytes": "...", "after_exact": null}}. The rules for path and exact_bytes hold here too, and no
  two quotes of a finding overlap. Where the repair must change that place as well, after_exact is its replacement.
- reproducer: {{"command": "...", "files": [{{"path": "...", "text": "..."}}]}}. command is a shell command, run in the
  corpus folder without a network, that exits with a status other than 0 while the condition is there, and with 0 once
  it is repaired. files are written there first, at relative paths: at most {shape.REPRODUCER_FILES}, with \
{shape.REPRODUCER_BYTES} bytes in all.

Fill in every "..." above. A field that only repeats this page's words for it is rejected.
"""
_EXTRA: Final = "- extra: {demand}. It holds at most 200 JSON values and fits this JSON Schema:\n  {schema}\n"

CORRECTION: Final = """
# Correction

You have answered this before, and that answer was rejected. It lies between the BEGIN and END lines that carry the tag
{tag}{cut}.

=== BEGIN {tag}
{answer}
=== END {tag}

It broke these rules, one JSON object a line. F1 is its first finding, F2 its second, and so on.

{violations}
Answer again in full, in the form above, and keep the findings that broke no rule. Leave a finding out only if you
cannot tie it to exact text.
"""


def build(frozen: Frozen) -> bytes:
    corpus = _inline(frozen) if frozen.settings.presentation == "inline" else _workspace(frozen).encode()
    head = _task(frozen.settings) + f"\n# Known conditions\n\n{_conditions(frozen.conditions)}\n# Corpus\n\n"
    return head.encode() + corpus + f"{_change(frozen.manifest.diff)}\n# Answer\n\n{_answer(frozen.settings)}".encode()


def _task(settings: Settings) -> str:
    instructions = settings.instructions.strip(" \t\r\n")
    return f"# Task\n\n{v1._TASK}" + (f"\n{instructions}\n" if instructions else "")


def _about(conditions: list[Condition]) -> str:
    if not conditions:
        return "There are none.\n"
    return v1._CONDITIONS + (_STATUSES if any(condition.status for condition in conditions) else "") + "\n"


def _conditions(conditions: list[Condition]) -> str:
    return _about(conditions) + "".join(v1._json(_shown(condition)) + "\n" for condition in conditions)


def _shown(condition: Condition) -> dict[str, Any]:
    names = ("id", "name", "description", "superseded_by", "status", "because")
    fields = {name: value for name in names if (value := getattr(condition, name))}
    # A decision was made about one place, and does not cover the same mechanism elsewhere.
    if condition.status and condition.sites:
        fields["sites"] = [site.to_json() for site in condition.sites[-_SITES:]]
    return fields


def _answer(settings: Settings) -> str:
    limits = settings.limits
    text = v1._ANSWER.format(
        wrapping=v1._STRICT if settings.wrapping == "strict" else v1._LENIENT,
        answer_bytes=limits.answer_bytes,
        findings=limits.findings,
        repair_bytes=limits.repair_bytes,
        others="no others but those named below",
    )
    if settings.extra_schema is not None:
        demand = "a finding without this field is rejected" if settings.extra_required else "give this field too"
        text += _EXTRA.format(demand=demand, schema=v1._json(settings.extra_schema))
    return text + _OPTIONAL


def _tag(seed: str, texts: list[bytes]) -> bytes:
    """The tag follows from the hashes and occurs in no text, so none can forge a delimiter."""
    tags = (hashlib.sha256(f"{attempt}{seed}".encode()).hexdigest()[:16].encode() for attempt in count())
    return next(tag for tag in tags if not any(tag in text for text in texts))


def _inline(frozen: Frozen) -> bytes:
    manifest = frozen.manifest
    files = [(v1._json(file.path).encode(), frozen.read(file)) for file in manifest.files]
    texts = [manifest.diff.encode(), *(text for file in files for text in file)]
    tag = _tag("".join(file.sha256 for file in manifest.files), texts)
    marks = [b" CRLF" * (b"\r\n" in data) for _, data in files]
    blocks = (
        b"\n=== BEGIN %s %s%s\n%s\n=== END %s\n" % (tag, path, mark, data, tag)
        for (path, data), mark in zip(files, marks, strict=True)
    )
    return (v1._INLINE.format(tag=tag.decode()) + _CRLF * any(marks)).encode() + b"".join(blocks)


def _workspace(frozen: Frozen) -> str:
    files, crlf = frozen.manifest.files, frozenset(frozen.manifest.crlf)
    head = v1._WORKSPACE.format(count=len(files)) + _CRLF * bool(crlf)
    lines, size = [], 0
    for file in files:
        lines.append(v1._json(file.path) + " CRLF" * (file.path in crlf) + "\n")
        size += len(lines[-1].encode())
        if size > v1.LISTING_BYTES:
            break
    else:
        return head + v1._ALL_LISTED + "".join(lines)
    folders, marked = Counter(_top(file.path) for file in files), Counter(map(_top, crlf))
    largest = sorted(folders.items(), key=lambda item: (-item[1], item[0]))[: v1.LISTED_FOLDERS]
    lines = [
        f"{v1._json(folder + '/')} {number}" + (f" CRLF in {marked[folder]}\n" if marked[folder] else "\n")
        for folder, number in largest
    ]
    return head + v1._SOME_LISTED + "".join(lines)


def _top(path: str) -> str:
    return path.partition("/")[0] if "/" in path else "."


def _change(diff: str) -> str:
    if not diff:
        return ""
    tag = _tag(hashlib.sha256(data := diff.encode()).hexdigest(), [data]).decode()
    return f"\n# Change\n\n{_CHANGE.format(tag=tag)}\n=== BEGIN {tag}\n{diff}\n=== END {tag}\n"


def withheld(settings: Settings, text: str) -> str | None:
    """Return the first word in a text that the agent must not be shown."""
    if settings.framing == "directed":
        return None
    return next((word for word in (*v1.WITHHELD, *settings.withheld_words) if v1._holds(text, word)), None)


def _fixed_text(frozen: Frozen) -> str:
    """Return all that the builder may say by itself under this prior, whatever the files hold."""
    settings = frozen.settings
    listing = v1._WORKSPACE.format(count="") + v1._ALL_LISTED + v1._SOME_LISTED
    corpus = v1._INLINE.format(tag="") if settings.presentation == "inline" else listing
    change = f"\n# Change\n\n{_CHANGE.format(tag='')}" if frozen.manifest.diff else ""
    correction = CORRECTION.format(tag="", cut="", answer="", violations="") if settings.limits.corrections else ""
    head = f"{_task(settings)}\n# Known conditions\n\n{_about(frozen.conditions)}\n# Corpus\n\n"
    return f"{head}{corpus}{_CRLF}{change}\n# Answer\n\n{_answer(settings)}{correction}"


def check_framing(frozen: Frozen) -> None:
    settings = frozen.settings
    directed = 'set framing = "directed" in the draft: receipts then say that the run was not blind.'
    for where, text, cure in (
        ("instructions", settings.instructions, "Reword the instructions"),
        ("extra_schema", "\n".join(v1._strings(settings.extra_schema)), "Reword the schema, which the prompt shows"),
        ("the prompt's fixed text", _fixed_text(frozen), "Take it out of withheld_words"),
    ):
        if word := withheld(settings, text):
            message = f"The word {shown(word)} is withheld from the agent, but occurs in {where}."
            raise UsageError("prompt.withheld_word", f"{message} {cure}, or {directed}")
