"""Each result becomes one finding. Where the scanner gave no reason, the finding says so."""

import re
from collections import defaultdict
from typing import Any, Final, NamedTuple

from ledger.core.decoders.decoded import Decoded, Output
from ledger.core.decoders.v2.sarif import paths, results
from ledger.core.decoders.v2.sarif.regions import Text, Unit, Unplaced, is_whole_file
from ledger.core.decoders.v2.sarif.results import Tool
from ledger.core.decoders.v2.sarif.values import Json, at, cut, items, nth, text
from ledger.core.format import strictjson
from ledger.core.format.frozen import Frozen
from ledger.core.format.prior import Limits
from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import RuntimeReport
from ledger.core.rules.v2.prose import is_echo
from ledger.core.rules.wording import inert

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


class _Failed(Exception):
    def __init__(self, code: str, message: str) -> None:
        self.failure = Failure(code=code, message=message, party="agent")


class _Result(NamedTuple):
    tool: Tool
    said: results.Said
    address: str
    path: str | None
    region: Any
    unit: Unit


def decode(output: Output) -> Decoded:
    report, gaps = None, {"scanner_scope"}
    try:
        runs = _runs(output)
        tools = [Tool(run) for run in runs]
        names = dict.fromkeys(f"{tool.name} {tool.version}".rstrip(" ") for tool in tools)
        report = RuntimeReport(model=", ".join([*names][:_TOOLS_NAMED]))
        reported = _reported(output, runs, tools, gaps)
    except _Failed as error:
        return Decoded(None, error.failure, report=report)
    found = [item for row in zip(runs, tools, reported, strict=True) for item in _located(output.frozen, *row, gaps)]
    claims = _claims(output.frozen, found)
    answer = strictjson.dumps({"schema": "judgment_response/v1", "findings": claims})
    read = sorted({item.path for item in found if item.path})
    return Decoded(answer, report=report, gaps=sorted(gaps), read=read, limits=_limits(output.frozen))


def _limits(frozen: Frozen) -> Limits:
    limits = frozen.settings.limits
    return limits.model_copy(update={key: new for key, (old, new) in _RAISED.items() if getattr(limits, key) == old})


def _runs(output: Output) -> list[Json]:
    data = output.data
    if output.exit_code is None:
        raise _Failed("scanner.failed", "The scanner did not come to an end of its own.")
    status = f" It exited with status {output.exit_code}; see stderr.txt." if output.exit_code else ""
    # Some scanners print a progress bar or a summary beside the log.
    if (opens := _OPENS.search(data)) is None:
        message = f"The scanner wrote no SARIF, to standard output or to a file that its command names.{status}"
        raise _Failed("scanner.no_log", f"{message} Give it the option for that format.")
    try:
        log = strictjson.loads(data[opens.start(1) : data.rfind(b"}") + 1 or None], DEPTH)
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
        errors += (said := _errors(run))
        why = f" It says: {inert(said[0])}" if said else ""
        endings = [at(invocation, "executionSuccessful") for invocation in items(run, "invocations")]
        if any(ending is not None and ending is not True for ending in endings):
            raise _Failed("scanner.failed", f"{inert(tool.name)} says that its run failed.{why}")
        if type(run.get("results")) is not list or at(run, "externalPropertyFileReferences", "results"):
            message = f"The log lacks the results of {inert(tool.name)}, which is not the same as having none.{why}"
            raise _Failed("scanner.failed", message)
        current = list(filter(results.is_current, run["results"]))
        reported.append([result for result in current if not results.is_suppressed(result)])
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


def _errors(run: Json) -> list[str]:
    return [
        text(notice, "message", "text") or "(no message)"
        for invocation in items(run, "invocations")
        for name in ("toolExecutionNotifications", "toolConfigurationNotifications")
        for notice in items(invocation, name)
        if at(notice, "level") == "error"
    ]


def _located(frozen: Frozen, run: Json, tool: Tool, reported: list[Any], gaps: set[str]) -> list[_Result]:
    places = [at(nth(items(result, "locations"), 0), "physicalLocation") for result in reported]
    addresses = [paths.address(run, at(place, "artifactLocation")) for place in places]
    locator = paths.Locator(frozen, addresses)
    if locator.elsewhere:
        gaps.add("scanner_folder")
    unit = _UNITS.get(text(run, "columnKind") or tool.name, "utf-32-le")
    return [
        _Result(tool, tool.read(result), address, locator.file(address), at(place, "region"), unit)
        for result, place, address in zip(reported, places, addresses, strict=True)
    ]


def _claims(frozen: Frozen, found: list[_Result]) -> list[Json]:
    # A condition that is superseded yields to one that is not.
    conditions = sorted(frozen.conditions, key=lambda condition: condition.superseded_by is not None)
    known = {rule: condition.id for condition in reversed(conditions) for rule in condition.rules}
    claims = [_claim(item, known.get(item.said.rule)) for item in found]
    by_file: defaultdict[str | None, list[tuple[_Result, Json]]] = defaultdict(list)
    for item, claim in zip(found, claims, strict=True):
        by_file[item.path].append((item, claim))
    for path, pairs in by_file.items():
        file = Text(frozen.read(frozen.files[path])) if path else None
        for item, claim in pairs:
            try:
                claim["exact_bytes"], claim["region"] = _quote(file, item, claim["not_established"])
            except Unplaced as error:
                claim["unplaced"] = error.args[0]
    return claims


def _quote(file: Text | None, item: _Result, limits: list[str]) -> tuple[str, list[int]]:
    if file is None:
        raise Unplaced("The scanner's file is not in the corpus." if item.address else "The scanner named no file.")
    region = item.region
    # Scanners number the lines of a notebook's cells, and not those of its JSON.
    if (item.path or "").endswith(".ipynb") and not text(region, "snippet", "text"):
        region = None
    if is_whole_file(region):
        limits.append(WHOLE_FILE)
    return file.quote(region, item.unit)


def _claim(item: _Result, known: str | None) -> Json:
    said, name = item.said, item.tool.name
    summary = said.message.strip(" \t\r\n").partition("\n")[0].rstrip("\r") or "no message"
    condition = cut(f"{said.rule or name}: {summary}", results.NAME_CHARACTERS)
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
