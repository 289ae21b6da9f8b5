"""`findings --by`: counts of cases, and what each agent's runs came to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Final

from ledger.cases.casebook import Casebook, CaseView
from ledger.core.format.base import Result

KEYS: Final = ("rule", "tool", "folder", "severity", "agent")
_OF_CASES: Final = ("reported", "reproduced", "disputed", "accepted", "dismissed")
NONE: Final = "none"


@dataclass(frozen=True)
class CaseGroup(Result):
    name: str
    cases: int


@dataclass(frozen=True)
class AgentGroup(CaseGroup):
    """`reported` and the four counts after it take in every status, and a decision on code that has since gone."""

    runs: int
    failures: int
    tokens: int | None
    cost_usd: float | None
    reported: int
    reproduced: int
    disputed: int
    accepted: int
    dismissed: int


def reporters(book: Casebook) -> dict[str, tuple[str, str]]:
    """Map each run to the name of its agent, and its kind."""

    def named() -> dict[str, list[str]]:
        return {run.id: [run.agent, run.start.agent.kind if run.start.agent else ""] for run in book.reading.runs()}

    return {run: (name, kind) for run, (name, kind) in book.reading.noted("reporters", named).items()}


def tool_of(case: CaseView, names: Mapping[str, tuple[str, str]]) -> str:
    return case.latest.tool or names[case.latest.run][0]


def grouped(
    book: Casebook, by: str, listed: Sequence[CaseView], every: Sequence[CaseView], paths: Sequence[str]
) -> list[CaseGroup]:
    """`every` are the cases that would be `listed` but for their status. Folders are those just below `paths`."""
    names = reporters(book)
    if by == "agent":
        return _by_agent(book, names, listed, every)
    keys: dict[str, Callable[[CaseView], str | None]] = {
        "rule": lambda case: case.statement.rule,
        "tool": lambda case: tool_of(case, names),
        "folder": lambda case: folder_of(
            case.repository_path or "", max((it.count("/") + 2 for it in paths), default=1)
        ),
        "severity": lambda case: case.severity,
    }
    counts = Counter(keys[by](case) or NONE for case in listed)
    return [CaseGroup(name, number) for name, number in sorted(counts.items(), key=lambda it: (-it[1], it[0]))]


def folder_of(path: str, depth: int) -> str:
    return "/".join(path.split("/")[:-1][:depth]) or "."


def _by_agent(
    book: Casebook, names: Mapping[str, tuple[str, str]], listed: Sequence[CaseView], every: Sequence[CaseView]
) -> list[CaseGroup]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    costs: dict[str, float] = {}
    for run in chain(book.reading.runs(), book.reading.runs("challenge")):
        own = counts[run.agent]
        own.update(runs=1, failures=int(run.outcome not in ("admitted", "no_findings")))
        for usage in (it.record.runtime.usage for it in run.receipts if it.record.runtime and it.record.runtime.usage):
            own.update(tokens=(usage.input_tokens or 0) + (usage.output_tokens or 0))
            if usage.cost_usd is not None:
                costs[run.agent] = costs.get(run.agent, 0) + usage.cost_usd
    shown = {case.id for case in listed}
    for case in every:
        tried, decision = case.evidence.trial, case.last_decision
        facts = {
            "cases": case.id in shown,
            "reported": True,
            "reproduced": bool(tried and tried.report.result == "demonstrated"),
            "disputed": case.evidence.word == "disputed",
            "accepted": any(it.status == "accepted" for it in case.state.effects)
            and not (decision and decision.status in ("dismissed", "open")),
            "dismissed": bool(decision and decision.status == "dismissed"),
        }
        for name in {names[item.run][0] for item in case.occurrences}:
            counts[name].update(name for name, holds in facts.items() if holds)
    found = [
        AgentGroup(
            name,
            it["cases"],
            it["runs"],
            it["failures"],
            it["tokens"] or None,
            costs.get(name),
            *(it[key] for key in _OF_CASES),
        )
        for name, it in counts.items()
    ]
    return sorted(found, key=lambda it: (-it.cases, it.name))
