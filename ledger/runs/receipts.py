"""From a run's spool to the fields of its receipt, with nothing in them that must stay private."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ledger import wording
from ledger.core.errors import UsageError
from ledger.core.format import layout, limits, receipt
from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, Frozen, Unavailable
from ledger.core.format.receipt import Execution, Failure, Finding, NotRetained, Session, Violation
from ledger.core.format.records import Prior, Start
from ledger.core.format.runtime import Lines
from ledger.core.protocols import gaps
from ledger.core.protocols.conclusion import Conclusion, conclude, has_trace, verdict
from ledger.core.protocols.prompt import cases_section
from ledger.documents import decode
from ledger.runs.agent_inputs import Read
from ledger.runs.hints import Hints
from ledger.store.secrets.credentials import Credentials, shaped
from ledger.store.secrets.masking import Masker
from ledger.store.spool import TAIL, Spool
from ledger.store.vault import Material

_SESSIONS = 100
_SESSION_CHARACTERS = 256
_MARGIN = 16 * limits.KIB
_WITHHELD = "Withheld, because the answer held a secret."


def build(
    prior: Prior, start: Start, spool: Spool, kept: "Kept", execution: Execution, stop: Failure | None
) -> dict[str, Any]:
    masker, errors = kept.masker, (spool.read("stderr"), spool.read("stderr.tail"))
    stop = stop and stop.model_copy(update={"message": masker.mask_text(stop.message)[:4000]})
    fields = {"execution": execution, "evidence": kept.evidence, "corpus": kept.corpus, "not_retained": kept.missing}
    if start.kind == "trial":  # only one that was cut short comes this way
        assert stop is not None
        kept.stderr(*errors)
        unknown = wording.spell(gaps.OF_FAILED_TRIAL)
        return fields | {"outcome": receipt.outcome_of(stop), "failure": stop, "not_established": unknown}
    try:
        found = kept.answer(start, spool.read("output"), execution.exit_code, stop)
    except Unavailable as error:
        raise UsageError(
            "corpus.unavailable",
            f"The frozen bytes of {error.args[0]} are not at hand. Put that file back, then run `ledger recover`.",
        ) from None
    kept.stderr(*errors)  # after the answer, which may show more credentials
    sessions = _sessions(start, spool, masker) + found.decoded.sessions
    keys = gaps.of_run(prior, kept.frozen, start, found, sessions=bool(sessions), exposed=execution.key_exposed)
    failure = found.failure and found.failure.model_copy(update={"message": masker.mask_text(found.failure.message)})
    answer = found.decoded.answer
    return fields | {
        "outcome": found.outcome,
        "failure": failure,
        "response_sha256": None if answer is None else sha256(answer),
        "sessions": sessions,
        "runtime": found.decoded.report,
        "unwrapped": found.unwrapped,
        "violations": found.violations,
        "findings": kept.findings(found),
        "not_established": wording.spell(keys),
        "results": len(found.results),
        "derived": found.results,
        "masked_files": kept.masked_files if found.decoded.results is not None else [],
        "withheld": kept.aside,
        "challenged": found.challenge,
        **_served(spool),
        **(spool.load("model.json") or {}),
        **(spool.load("checks.json") or {}),
    }


def _served(spool: Spool) -> dict[str, Any]:
    noted = spool.load("served.json") or {}
    return {"served": [*map(Lines.model_validate, noted.get("lines", ()))], "prompt_unread": noted.get("unread", False)}


class Kept:
    """Decides what becomes evidence."""

    def __init__(self, masker: Masker, frozen: Frozen, original: Read, *, masks: bool) -> None:
        """`original` reads a file with its credentials. An answer `masks` them only if its prior did, or no quote of
        one would be found."""
        self.masker, self.frozen, self._original, self._masks = masker, frozen, original, masks
        self.masked_files: list[CorpusFile] = []
        self._credentials = Credentials()
        self.evidence: dict[str, bytes] = {}
        self.corpus: dict[str, bytes] = {}
        self.missing: list[NotRetained] = []
        self.aside = Material()
        self.withheld = False

    def stderr(self, head: bytes | None, tail: bytes | None) -> None:
        if not head:
            return
        text = self.masker.mask(self._credentials.mask(head))
        if text != head:
            self.missing.append(NotRetained(name=layout.STDERR, reason="masked"))
        # A full file may have lost its tail to a kill.
        if len(head) >= limits.STDERR_BYTES or len(text) > limits.STDERR_BYTES:
            tail = tail or b""
            if len(tail) < TAIL:  # nothing was dropped between the two
                tail = (head + tail)[-TAIL:]
            # A secret may straddle a cut, where it cannot be recognised, so the margins go too.
            end = self.masker.mask(self._credentials.mask(tail))[_MARGIN:][-TAIL:]
            text = text[:-_MARGIN][: 700 * limits.KIB] + b"\n[... cut: over the limit for stderr ...]\n" + end
            self.missing.append(NotRetained(name=layout.STDERR, reason="over_limit"))
        self.evidence[layout.STDERR] = text

    def _without_credentials(self, start: Start, output: bytes) -> bytes:
        frozen = self.frozen
        self._credentials = Credentials.of((it, self._original(it)) for it in frozen.manifest.files if it.masked)
        if start.agent and start.agent.kind == "sarif":
            from ledger.store.secrets import scanner_logs

            log, self._credentials, files = scanner_logs.mask(output, frozen, self._original, self._credentials)
            self.masked_files, copies = [file for file, _ in files], {file.sha256: data for file, data in files}
            self.frozen = replace(frozen, read=lambda it: copies.get(it.sha256) or frozen.read(it))
            self.frozen = self.frozen.with_masked(self.masked_files)
            return self.masker.mask_trace(log)
        self._credentials += shaped(output) if self._masks else ()
        # A program may echo its prompt, and a bundle holds the trace but must not hold the known cases.
        if has_trace(start.agent) and frozen.cases:
            for line in cases_section(frozen).splitlines():
                output = output.replace(json.dumps(line, ensure_ascii=False)[1:-1].encode(), b"<case>")
        return self._credentials.mask_quoted(output)

    def answer(self, start: Start, output: bytes | None, exit_code: int | None, stop: Failure | None) -> Conclusion:
        if output is None:
            return conclude(self.frozen, start.agent, None, exit_code, stop)
        traced, raw, output = has_trace(start.agent), output, self._without_credentials(start, output)
        if output != raw:
            self.missing.append(NotRetained(name=layout.TRACE if traced else layout.RESPONSE, reason="masked"))
        frozen = self.frozen
        found = conclude(frozen, start.agent, output, exit_code, stop, Hints(frozen))
        if len(output) > (limits.TRACE_BYTES if traced else frozen.settings.limits.answer_bytes):
            self.missing.append(NotRetained(name=layout.TRACE if traced else layout.RESPONSE, reason="over_limit"))
        claims = json.dumps([finding.claim for finding in found.findings], ensure_ascii=False).encode()
        # Output that was cut off, by a kill or a limit, may end in the middle of a value.
        alarms = self._held(found.decoded.answer or b"") | self._held(claims) | set(self.masker.cut_names(output))
        # In a trace or in JSON, a credential may be spelled so that it shows only once it is read.
        decoded = (found.decoded.answer or b"") + claims
        if self._masks and (self._credentials + shaped(decoded)).mask(decoded) != decoded:
            alarms.add("a credential")
        # Disclosing the answer must not also publish what only the trace holds, so that is masked all the same.
        if traced and (masked := self.masker.without(alarms).mask_trace(output)) != output:
            again = conclude(frozen, start.agent, masked, exit_code, stop, Hints(frozen))
            if _gist(again) == _gist(found):  # masking must never change an outcome
                output, found = masked, again
                self.missing += [
                    it for it in [NotRetained(name=layout.TRACE, reason="masked")] if it not in self.missing
                ]
        alarms |= self._held(output) if traced else set()
        self.withheld = bool(alarms)
        for name, data in ((layout.TRACE, output if traced else None), (layout.RESPONSE, found.decoded.answer)):
            if data is not None:
                self._keep(self.evidence, name, name, data, alarms)
        for file in cited_files(
            frozen, found.findings, found.challenge.cited if found.challenge else found.decoded.read
        ):
            name, data = layout.corpus_path(file.sha256), frozen.read(file)
            if self.withheld:
                self.aside.files[name] = data
                self.aside.variables |= self._held(data)
            else:
                self._keep(self.corpus, file.sha256, name, data, self._held(data))
        self.corpus |= {file.sha256: frozen.read(file) for file in self.masked_files if file.path in found.decoded.read}
        return _without_text(found, self.masker, stop) if self.withheld else found

    def _held(self, data: bytes) -> set[str]:
        return set(self.masker.secret_names(data, min_length=0))

    def _keep(self, into: dict[str, bytes], key: str, name: str, data: bytes, alarms: set[str]) -> None:
        if alarms:
            self.missing.append(NotRetained(name=name, reason="held_secret", sha256=sha256(data)))
            self.aside.files[name] = data
            self.aside.variables |= alarms
        else:
            into[key] = data

    def findings(self, found: Conclusion) -> list[Any]:
        return [item.model_copy(update={"claim": None}) for item in found.findings] if self.withheld else found.findings


def cited_files(frozen: Frozen, findings: list[Finding], read: Sequence[str] = ()) -> list[CorpusFile]:
    """Return the files that a receipt must store. An inline corpus is stored whole with its prior."""
    if frozen.settings.presentation != "workspace":
        return []
    places = [place for item in findings for place in (item, *item.related, item.expected) if place]
    cited = {place.path for place in places if place.path}
    return [frozen.files[path] for path in sorted(cited.union(read))]


def _gist(found: Conclusion) -> object:
    return found.outcome, found.failure and found.failure.code, verdict(found.violations, found.findings)


def _without_text(found: Conclusion, masker: Masker, stop: Failure | None) -> Conclusion:
    """Messages quote the answer, perhaps a part of the secret, so they go with it."""

    def mute(violations: list[Violation]) -> list[Violation]:
        return [item.model_copy(update={"message": _WITHHELD, "field": None}) for item in violations]

    sessions = [item.model_copy(update={"id": masker.mask_text(item.id)}) for item in found.decoded.sessions]
    return replace(
        found,
        failure=found.failure and found.failure.model_copy(update={"message": stop.message if stop else _WITHHELD}),
        decoded=replace(found.decoded, report=None, sessions=sessions),
        violations=mute(found.violations),
        findings=[item.model_copy(update={"violations": mute(item.violations)}) for item in found.findings],
    )


def session(id: str, source: Any, masker: Masker) -> Session:
    # An id looks like a token, so only known values are masked in it, and not shapes.
    text = masker.mask_trace(id.strip().encode("utf-8", "replace")).decode(errors="replace")
    return Session(role="judgment", id=text[:_SESSION_CHARACTERS], source=source)


def _sessions(start: Start, spool: Spool, masker: Masker) -> list[Session]:
    given = [(id, source) for source in ("flag", "api") for id in (spool.load(f"{source}.json") or {}).get("ids", ())]
    written = decode((spool.read("sessions") or b"")[: limits.MIB]).splitlines()
    found = list(start.sessions)
    for id, source in [*given, *((line, "session_file") for line in list(dict.fromkeys(written))[:10_000])]:
        if len(found) < _SESSIONS and id.strip():
            item = session(id, source, masker)
            if all(item.id != other.id for other in found):
                found.append(item)
    return found
