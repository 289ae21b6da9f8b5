"""A scanner's SARIF 2.1.0 log, read as an answer. Each result becomes one finding.

Where the scanner gave no reason, the finding says so. `docs/spec/decoders.md` specifies it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, Final, NamedTuple

from ledger.core.format import strictjson
from ledger.core.format.base import sha256
from ledger.core.format.prior import Frozen, Limits
from ledger.core.format.receipt import Failure, Finding
from ledger.core.format.runtime import RuntimeReport
from ledger.core.protocols.decoders import sarif_places
from ledger.core.protocols.decoders.sarif_places import (
    Json,
    OtherCode,
    ScannedFile,
    Unit,
    Unplaced,
    at,
    cut,
    is_whole_file,
    items,
    nth,
    number,
    text,
)
from ledger.core.protocols.decoders.trace import Decoded, Output
from ledger.core.protocols.rules.prose import is_echo
from ledger.core.protocols.rules.shape import LEVELS, SEVERITIES
from ledger.core.quoting import inert

DEPTH: Final = 64
# A linter finds more than an agent does, so these limits are higher wherever a draft has not lowered them.
_RAISED: Final = {"findings": (1000, 10_000), "answer_bytes": (8 << 20, 32 << 20)}
_DESCRIPTION_CHARACTERS: Final = 500
_TOOLS_NAMED: Final = 10

_OPENS: Final = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t\r]*+(\{)", re.MULTILINE)
# What a column counts, by a run's `columnKind`, or else by scanners that are known to leave that out.
_UNITS: Final[dict[str, Unit]] = {"utf16CodeUnits": "utf-16-le", "ESLint": "utf-16-le", "Bandit": "utf-8"}

NO_CONSEQUENCE: Final = "The scanner did not say why this matters."
NO_REASONS: Final = "The scanner gave no reasons. One of its rules matched here."
NO_LIMITS: Final = "The scanner named no limits, so whether its rule is right about this code is open."
WHOLE_FILE: Final = "Where in the file it is: the scanner gave no place in the file's own text, so its start is quoted."


MESSAGE_CHARACTERS: Final = 2000
NAME_CHARACTERS: Final = 200

_PLACEHOLDER: Final = re.compile(r"\{\{|\}\}|\{([0-9]{1,3})\}")
_SCORE: Final = re.compile(r"[0-9]{1,2}(?:\.[0-9]+)?")
# Rules by which a scanner says that it could not parse a file.
_UNPARSED: Final = ("invalid-syntax", "E999")
# An advisory is about a package, and many scanners put it on the first line of the file that lists that.
_ADVISORY: Final = re.compile(r"(?:CVE|GHSA|OSV|PYSEC|RUSTSEC|GO|SNYK|GMS|DSA|DLA|USN|MAL|NSWG|RHSA|ALAS)-")
_LOCK_FILE: Final = re.compile(r"(?:^|[/._-])lock(?:file)?(?:\.[a-z]+)?\Z|(?:^|/)go\.sum\Z", re.ASCII | re.IGNORECASE)
NO_QUOTE: Final = "Which code it is about: the result has no text of a presented file to quote."
_SCORES: Final = ((9, "critical"), (7, "high"), (4, "medium"), (0, "low"))


class _Failed(Exception):
    def __init__(self, code: str, message: str) -> None:
        self.failure = Failure(code=code, message=message, party="agent")


@dataclass(frozen=True)
class Description:
    """Each text is empty if the log does not give it."""

    rule: str
    level: str
    message: str
    description: str
    severity: str


class Tool:
    """The scanner of one run in a log, and the rules that it describes."""

    def __init__(self, run: Json, *, configured: bool = False) -> None:
        """With `configured`, a level may also come from what an invocation overrides, or from a notification's kind."""
        self._invocations = items(run, "invocations") if configured else []
        self._driver, self._extensions = at(run, "tool", "driver"), items(run, "tool", "extensions")
        self.name = cut(text(self._driver, "name"), NAME_CHARACTERS) or "The scanner"
        self.version = cut(text(self._driver, "version") or text(self._driver, "semanticVersion"), NAME_CHARACTERS)
        self._by_id: dict[str, tuple[Any, Any]] = {}
        for component in (self._driver, *self._extensions):
            for rule in items(component, "rules"):
                self._by_id.setdefault(text(rule, "id"), (rule, component))
        self._by_id.pop("", None)

    def read(self, result: Any) -> Description:
        id = text(result, "ruleId") or text(result, "rule", "id")
        rule, component = self._rule(result, id)
        default = "none"
        if at(result, "kind") in (None, "fail"):
            index = number(result, "provenance", "invocationIndex")
            invocation = nth(self._invocations, 0 if index is None and len(self._invocations) == 1 else index)
            default = self._level(items(invocation, "ruleConfigurationOverrides"), "rules", rule, id)
        return Description(
            rule=cut(id or text(rule, "id"), MESSAGE_CHARACTERS),
            level=next(level for level in (at(result, "level"), default, "warning") if level in LEVELS),
            message=_message(at(result, "message"), rule, component),
            description=text(rule, "fullDescription", "text") or text(rule, "shortDescription", "text"),
            severity=_severity(at(result, "properties")) or _severity(at(rule, "properties")),
        )

    def notice_level(self, invocation: Any, notice: Any) -> Any:
        if at(notice, "level") is not None or not self._invocations:
            return at(notice, "level")
        kind, id = self._described("notifications", at(notice, "descriptor")), text(notice, "descriptor", "id")
        return self._level(items(invocation, "notificationConfigurationOverrides"), "notifications", kind, id)

    def _level(self, overrides: list[Any], listing: str, described: Any, id: str) -> Any:
        for override in overrides:
            named, level = at(override, "descriptor"), at(override, "configuration", "level")
            same = (id and text(named, "id") == id) or (described and self._described(listing, named) is described)
            if same and level is not None:
                return level
        return at(described, "defaultConfiguration", "level")

    def _described(self, listing: str, reference: Any) -> Any:
        listed = items(nth(self._extensions, number(reference, "toolComponent", "index")) or self._driver, listing)
        by_id = (it for it in listed if (id := text(reference, "id")) and text(it, "id") == id)
        return nth(listed, number(reference, "index")) or next(by_id, None)

    def tags(self, result: Any) -> list[Any]:
        rule, _ = self._rule(result, text(result, "ruleId") or text(result, "rule", "id"))
        return items(rule, "properties", "tags")

    def _rule(self, result: Any, id: str) -> tuple[Any, Any]:
        component = nth(self._extensions, number(result, "rule", "toolComponent", "index")) or self._driver
        index = number(result, "ruleIndex")
        rule = nth(items(component, "rules"), number(result, "rule", "index") if index is None else index)
        # An id may go on from its rule's, after a slash. An index that leads to another rule is wrong.
        if rule is not None and (not id or f"{id}/".startswith(f"{text(rule, 'id')}/")):
            return rule, component
        return self._by_id.get(id, (None, component))


class ScannerResult(NamedTuple):
    """`path` is a file of the corpus folder, and `name` stands for its address where it is none."""

    tool: Tool
    said: Description
    address: str
    path: str | None
    region: Any
    unit: Unit
    name: str
    raw: Any


def decode(output: Output) -> Decoded:
    report, gaps, derived = None, {"scanner_scope"}, output.switches.derives_results
    try:
        runs = _runs(output)
        tools = [Tool(run, configured=derived) for run in runs]
        names = dict.fromkeys(f"{tool.name} {tool.version}".rstrip(" ") for tool in tools)
        report = RuntimeReport(model=", ".join([*names][:_TOOLS_NAMED]))
        reported = _reported(output, runs, tools, gaps)
    except _Failed as error:
        return Decoded(None, error.failure, report=report)
    found = [
        item for row in zip(runs, tools, reported, strict=True) for item in located(output.frozen, *row, gaps, derived)
    ]
    if derived:
        return _derived(output.frozen, zip(runs, tools, strict=True), found, report, gaps)
    claims = _claims(output.frozen, found)
    answer = strictjson.dumps({"schema": "judgment_response/v1", "findings": claims})
    read = sorted({item.path for item in found if item.path})
    return Decoded(answer, report=report, gaps=sorted(gaps), read=read, limits=_limits(output.frozen))


def _derived(
    frozen: Frozen, runs: Iterable[tuple[Json, Tool]], found: list[ScannerResult], report: RuntimeReport, gaps: set[str]
) -> Decoded:
    """Every result is a finding, with a quote if it has one. Those that are identical are one."""
    failed, tools = {item.path or "." for item in found if item.said.rule in _UNPARSED}, []
    for run, tool in runs:
        tools.append(tool.name)
        for notice in _errors(run, tool):
            failed |= {item.path or "." for item in located(frozen, run, tool, [notice], set(), True)}
    distinct = {(it.tool.name, it.said, it.address, repr(it.region), _fingerprint(it.raw)): it for it in found}
    found, known = list(distinct.values()), _known(frozen)
    findings: dict[int, Finding] = {}
    for path, numbered in groupby(sorted(enumerate(found), key=lambda it: it[1].path or ""), lambda it: it[1].path):
        file = cache(lambda path=path: ScannedFile(frozen.read(frozen.files[path]), masked=True))
        for index, item in numbered:
            claim = _claim(item, known.get(item.said.rule))
            claim |= {"path": path or item.name or None, "tool": item.tool.name, "fingerprint": _fingerprint(item.raw)}
            line = None if _has_no_place(item) else number(item.region, "startLine")
            try:
                if _is_quotable(frozen, item):
                    claim["exact_bytes"], claim["region"] = file().quote(item.region, item.unit)
                    line = file().line(claim["exact_bytes"])
            except Unplaced as error:
                failed |= {str(path)} if isinstance(error, OtherCode) else set()
            claim["not_established"] += [NO_QUOTE] * (claim["exact_bytes"] is None)
            findings[index] = Finding(
                id=f"F{index + 1}", admitted=True, violations=[], path=path, line=line, claim=claim
            )
    report = report.model_copy(update={"tools": list(dict.fromkeys(tools)), "failed_on": sorted(failed)})
    read = sorted({str(item.path) for item in found if _is_quotable(frozen, item)})
    gaps |= {"scanner_errors"} if failed else set()
    return Decoded(None, report=report, gaps=sorted(gaps), read=read, results=[findings[it] for it in sorted(findings)])


def _is_quotable(frozen: Frozen, item: ScannerResult) -> bool:
    in_notebook = (item.path or "").endswith(".ipynb") and not text(item.region, "snippet", "text")
    return item.path in frozen.files and not in_notebook and not _has_no_place(item)


def _has_no_place(item: ScannerResult) -> bool:
    """Tell whether a result is about a file as a whole, whatever line it names for the sake of form."""
    first, column, last, end = (number(item.region, it) for it in ("startLine", "startColumn", "endLine", "endColumn"))
    if is_whole_file(item.region) or (first, column or 1, last or 1, end) == (1, 1, 1, 1):
        return True
    listed = _ADVISORY.match(item.said.rule) or _LOCK_FILE.search(item.path or "")
    return bool(listed) and (first, last or 1) == (1, 1) and not text(item.region, "snippet", "text")


def _fingerprint(result: Any) -> str | None:
    """Some scanners fill these in with a notice, or with the commit that they looked at."""
    given = at(result, "fingerprints") or at(result, "partialFingerprints")
    parts = sorted(given.items()) if type(given) is dict and "commitSha" not in given else []
    telling = [f"{name}={value}" for name, value in parts if type(value) is str and value and " " not in value]
    return sha256("\n".join(telling).encode())[:16] if telling else None


def document(data: bytes) -> Any:
    """Return the JSON in a scanner's output, or None if there is none. Raises `JsonError`."""
    # Some scanners print a progress bar or a summary beside the log.
    opens = _OPENS.search(data)
    return opens and strictjson.loads(data[opens.start(1) : data.rfind(b"}") + 1 or None], DEPTH)


def _limits(frozen: Frozen) -> Limits:
    limits = frozen.settings.limits
    return limits.model_copy(update={key: new for key, (old, new) in _RAISED.items() if getattr(limits, key) == old})


def _runs(output: Output) -> list[Json]:
    data = output.data
    if output.exit_code is None:
        raise _Failed("scanner.failed", "The scanner did not come to an end of its own.")
    status = f" It exited with status {output.exit_code}; see stderr.txt." if output.exit_code else ""
    if _OPENS.search(data) is None:
        message = f"The scanner wrote no SARIF, to standard output or to a file that its command names.{status}"
        raise _Failed("scanner.no_log", f"{message} Give it the option for that format.")
    try:
        log = document(data)
    except strictjson.JsonError as error:
        message = f"The scanner's output is not one whole JSON document ({inert(str(error))}).{status}"
        raise _Failed("scanner.bad_log", message) from None
    if at(log, "version") != "2.1.0" or "runs" not in log:
        message = 'The scanner wrote JSON, but not SARIF 2.1.0, which has "version": "2.1.0" and "runs".'
        raise _Failed("scanner.bad_log", f"{message} Give it the option for that format.")
    runs = items(log, "runs")
    if not runs or any(type(run) is not dict for run in runs):
        raise _Failed("scanner.failed", f"The log holds no run, so nothing was scanned.{status}")
    return runs


def _reported(output: Output, runs: list[Json], tools: list[Tool], gaps: set[str]) -> list[list[Any]]:
    """Return each run's results that are to be findings, unless the scan failed."""
    reported, errors = [], []
    for run, tool in zip(runs, tools, strict=True):
        errors += (said := [text(it, "message", "text") or "(no message)" for it in _errors(run, tool)])
        why = f" It says: {inert(said[0])}" if said else ""
        endings = [at(invocation, "executionSuccessful") for invocation in items(run, "invocations")]
        if any(ending is not None and ending is not True for ending in endings):
            raise _Failed("scanner.failed", f"{inert(tool.name)} says that its run failed.{why}")
        if type(run.get("results")) is not list or at(run, "externalPropertyFileReferences", "results"):
            message = f"The log lacks the results of {inert(tool.name)}, which is not the same as having none.{why}"
            raise _Failed("scanner.failed", message)
        current = list(filter(is_current, run["results"]))
        reported.append([result for result in current if not is_suppressed(result)])
        if len(reported[-1]) < len(current):
            gaps.add("scanner_suppressed")
    count, most = sum(map(len, reported)), _limits(output.frozen).findings
    if errors and not count:
        raise _Failed("scanner.failed", f"The scanner has no results, and reports an error: {inert(errors[0])}")
    if errors:
        gaps.add("scanner_errors")
    # Most scanners exit with 1 when they have results.
    if output.exit_code not in (0, *[1] * bool(count), *(output.plan.spec.accept_exit or ())):
        cure = f"If that is no failure, run it with --accept-exit {output.exit_code}."
        raise _Failed("agent.exit", f"The scanner exited with status {output.exit_code} and {count:,} results. {cure}")
    if count > most:
        message = f"The scanner has {count:,} results, and the limit is {most:,}."
        raise _Failed("scanner.too_many", f"{message} Choose fewer rules or files.")
    return reported


def _errors(run: Json, tool: Tool) -> list[Any]:
    return [
        notice
        for invocation in items(run, "invocations")
        for name in ("toolExecutionNotifications", "toolConfigurationNotifications")
        for notice in items(invocation, name)
        if tool.notice_level(invocation, notice) == "error"
    ]


def located(
    frozen: Frozen, run: Json, tool: Tool, reported: list[Any], gaps: set[str], whole_tree: bool
) -> list[ScannerResult]:
    places = [at(nth(items(result, "locations"), 0), "physicalLocation") for result in reported]
    addresses = [sarif_places.address(run, at(place, "artifactLocation")) for place in places]
    locator = sarif_places.Locator(frozen, addresses, whole_tree=whole_tree)
    if locator.elsewhere:
        gaps.add("scanner_folder")
    unit = _UNITS.get(text(run, "columnKind") or tool.name, "utf-32-le")
    return [
        ScannerResult(
            tool,
            tool.read(result),
            address,
            locator.file(address),
            at(place, "region"),
            unit,
            locator.name(address),
            result,
        )
        for result, place, address in zip(reported, places, addresses, strict=True)
    ]


def _known(frozen: Frozen) -> dict[str, str]:
    # A condition that is superseded yields to one that is not.
    conditions = sorted(frozen.conditions, key=lambda condition: condition.superseded_by is not None)
    return {rule: condition.id for condition in reversed(conditions) for rule in condition.rules}


def _claims(frozen: Frozen, found: list[ScannerResult]) -> list[Json]:
    known = _known(frozen)
    claims = [_claim(item, known.get(item.said.rule)) for item in found]
    by_file: defaultdict[str | None, list[tuple[ScannerResult, Json]]] = defaultdict(list)
    for item, claim in zip(found, claims, strict=True):
        by_file[item.path].append((item, claim))
    for path, pairs in by_file.items():
        file = ScannedFile(frozen.read(frozen.files[path])) if path else None
        for item, claim in pairs:
            try:
                claim["exact_bytes"], claim["region"] = _quote(file, item, claim["not_established"])
            except Unplaced as error:
                claim["unplaced"] = error.args[0]
    return claims


def _quote(file: ScannedFile | None, item: ScannerResult, limits: list[str]) -> tuple[str, list[int]]:
    if file is None:
        raise Unplaced("The scanner's file is not in the corpus." if item.address else "The scanner named no file.")
    region = item.region
    # Scanners number the lines of a notebook's cells, and not those of its JSON.
    if (item.path or "").endswith(".ipynb") and not text(region, "snippet", "text"):
        region = None
    if is_whole_file(region):
        limits.append(WHOLE_FILE)
    return file.quote(region, item.unit)


def _claim(item: ScannerResult, known: str | None) -> Json:
    said, name = item.said, item.tool.name
    summary = said.message.strip(" \t\r\n").partition("\n")[0].rstrip("\r") or "no message"
    condition = cut(f"{said.rule or name}: {summary}", NAME_CHARACTERS)
    description = cut(said.description, _DESCRIPTION_CHARACTERS)
    return {
        "condition": "A scanner's result" if is_echo(condition) else condition,
        "path": item.path or item.address or None,
        "exact_bytes": None,
        "why_it_matters": description if description and not is_echo(description) else NO_CONSEQUENCE,
        "evidence": [f"{name} reports: {said.message}" if said.message else f"{name} gave no message."],
        "novelty": "NEW" if known is None else "CONFIRMS_KNOWN",
        "known_condition_id": known,
        "confidence_basis": NO_REASONS,
        "not_established": [NO_LIMITS],
        "repair": None,
        "severity": said.severity or None,
        "rule": said.rule or None,
        "level": said.level,
    }


def _message(message: Any, rule: Any, component: Any) -> str:
    id = text(message, "id")
    template = (
        text(message, "text")
        or text(rule, "messageStrings", id, "text")
        or text(component, "globalMessageStrings", id, "text")
        or text(message, "markdown")
    )
    arguments = [cut(word, NAME_CHARACTERS) if type(word) is str else "" for word in items(message, "arguments")]
    if not template:
        return cut(" ".join([id, *arguments]) if id else "", MESSAGE_CHARACTERS)

    def filled(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0][0]
        return arguments[int(found[1])] if int(found[1]) < len(arguments) else found[0]

    template = cut(template, MESSAGE_CHARACTERS)
    # Few scanners double their braces, so a text without arguments is taken as it stands.
    return cut(_PLACEHOLDER.sub(filled, template), MESSAGE_CHARACTERS) if arguments else template


def _severity(properties: Any) -> str:
    score = at(properties, "security-severity")
    if type(score) is str and _SCORE.fullmatch(score):
        score = float(score)
    if type(score) in (int, float) and 0 < score <= 10:
        return next(word for least, word in _SCORES if score >= least)
    word = text(properties, "issue_severity")
    return word.lower() if word.isascii() and word.lower() in SEVERITIES else ""


def is_current(result: Any) -> bool:
    """Tell whether a result reports something, and not a check that passed or a result that has gone."""
    return at(result, "kind") not in ("pass", "notApplicable") and at(result, "baselineState") != "absent"


def is_suppressed(result: Any) -> bool:
    suppressions = items(result, "suppressions")
    return any(type(it) is dict and it.get("status") in (None, "accepted") for it in suppressions)
