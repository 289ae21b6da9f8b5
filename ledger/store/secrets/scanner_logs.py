"""Keeping out of a scanner's log, and of the files that it cites, the credentials that it has found."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ledger.core.format.prior import CorpusFile, Frozen
from ledger.core.format.strictjson import JsonError
from ledger.core.protocols.decoders import sarif
from ledger.core.protocols.decoders.sarif_places import ScannedFile, Unplaced, at, items, text
from ledger.store.secrets.credentials import Credentials, is_distinctive, shaped, values_in

_TOOLS = r"gitleaks|betterleaks|trufflehog|detect-secrets|ggshield|gitguardian|secretlint|nosey ?parker|kingfisher"
_KINDS = r"(?:pass(?:word|wd)|secret|token|credential|(?:api|private|access|hmac|jwt)[ ._-]?key)"
_RULES = (
    r"^[SB]10[567]$|^G101$|(?:^|[^a-z])(?:secrets?|credentials?|generic[._-]key|pat)(?:$|[^a-z])"
    rf"|hard.?coded.{{0,30}}{_KINDS}|(?:api|private|access)[._-]?(?:key|token)|cwe.(?:798|259|321)\b"
)
_MESSAGES = rf"hard.?coded {_KINDS}|detected (?:a )?secret|{_KINDS} (?:was )?(?:detected|found|leak)"
# What names a thing, and is never text from the code.
_NAMES = frozenset({"uri", "uriBaseId", "id", "ruleId", "name", "level", "kind", "version", "columnKind", "$schema"})


class MaskedLog(NamedTuple):
    """`files` are the cited files in which more is masked now than the prior has, with their bytes."""

    data: bytes
    credentials: Credentials
    files: list[tuple[CorpusFile, bytes]]


def mask(data: bytes, frozen: Frozen, original: Callable[[CorpusFile], bytes], known: Credentials) -> MaskedLog:
    """`original` gives a file as the scanner read it."""
    known += shaped(data)
    try:
        log = sarif.document(data)
    except JsonError:
        log = None
    runs = [run for run in items(log, "runs") if type(run) is dict]
    found = [
        it for run in runs for it in sarif.located(frozen, run, sarif.Tool(run), items(run, "results"), set(), True)
    ]
    left_out = {item.path for item in frozen.manifest.not_covered if item.reason == "secret"}
    reported: dict[str | None, set[bytes]] = {}
    hidden = False
    for item in found:
        if _is_about_a_secret(item):
            reported.setdefault(item.path, set()).update(_values(item, frozen))
        if item.path in left_out or (item.path not in frozen.files and _is_about_a_secret(item)):
            hidden |= _drop_code(item.raw)  # with no frozen text to go by, nothing tells which part is the secret
    every = known + (it for values in reported.values() for it in values)
    files = []
    for path in sorted({item.path for item in found if item.path in frozen.files}) if reported else ():
        file = frozen.files[str(path)]
        own = Credentials.of([(file, whole := original(file))]) + reported.get(path, ())
        own += (it for values in reported.values() for it in values if is_distinctive(it))
        if (masked := own.masked_file(file, whole)).sha256 != file.sha256:
            files.append((masked, own.mask(whole)))
    if log is None:
        return MaskedLog(every.mask(data), every, files)
    masked_log = _masked(log, every) if every.secrets else log
    if hidden or masked_log != log or every.mask(data) != data:  # what it printed beside the log goes too
        data = json.dumps(masked_log, ensure_ascii=False, separators=(",", ":")).encode()
    return MaskedLog(data, every, files)


def _is_about_a_secret(item: sarif.ScannerResult) -> bool:
    names = [item.said.rule, *(it for it in item.tool.tags(item.raw) if type(it) is str)]
    searches = [(_TOOLS, item.tool.name), (_MESSAGES, item.said.message), *((_RULES, name) for name in names)]
    return any(re.search(pattern, words, re.IGNORECASE) for pattern, words in searches)


def _values(item: sarif.ScannerResult, frozen: Frozen) -> Iterator[bytes]:
    marked = ""
    if item.path in frozen.files:
        with suppress(Unplaced):
            marked = ScannedFile(frozen.read(frozen.files[str(item.path)])).marked(item.region, item.unit)
    snippet = text(item.region, "snippet", "text")
    whole = marked or snippet
    # A secret scanner's snippet is the secret alone, where its region may be the whole line, or off by a column.
    alone = re.fullmatch(r"[^\s\"'`]+", snippet) and re.search(_TOOLS, item.tool.name, re.IGNORECASE)
    values = values_in(snippet) if alone else set()
    yield from values or values_in(whole) if whole.count("\n") < 100 else ()


def _drop_code(value: Any) -> bool:
    """Take every snippet and fix out of a result, and tell whether there was any."""
    children = value.values() if type(value) is dict else value if type(value) is list else ()
    dropped = [_drop_code(child) for child in children]
    if type(value) is dict:
        dropped += [value.pop(name) is not None for name in ("snippet", "fixes") if at(value, name)]
    return any(dropped)


def _masked(value: Any, credentials: Credentials) -> Any:
    if type(value) is dict:
        return {key: it if key in _NAMES else _masked(it, credentials) for key, it in value.items()}
    if type(value) is list:
        return [_masked(it, credentials) for it in value]
    return credentials.mask_quoted(value.encode()).decode(errors="replace") if type(value) is str else value
