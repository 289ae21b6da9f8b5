"""Single records and openings, and whole ledgers whose own key signs whatever the fuzzer writes."""

import json
from functools import cache

from ledger.core.format import layout, records, sealing, strictjson
from ledger.core.format.base import sha256
from ledger.core.format.receipt import Failure
from ledger.core.format.records import Approval, Timestamp
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.verify import checks
from ledger.core.verify.audit import Policy
from ledger.core.verify.tree import MemoryTree
from ledger.render.exports import write
from ledger.render.terminal import log as terminal_log
from ledger.render.terminal import show as terminal_show
from ledger.render.terminal import verdict
from ledger.render.terminal.screen import Screen
from ledger.store.reading import Reading
from ledger.views import log, show
from ledger.views.selection import Selection
from tests.agents.streams import Gemini, lines
from tests.core.verify.books import K1, K2, Book
from tests.fuzz import stories
from tests.fuzz.catalogue import Target
from tests.fuzz.oracles import offsets
from tests.project import BAD, GOOD, answer

SEALABLE = ("Prior", "Start", "Receipt", "Approval")


@cache
def _books():
    tried = Book("trial")
    patch = tried.fields(tried.last("receipt"))["trial"]["patch_sha256"]
    tried.add(Approval, subject=tried.id(tried.last("receipt")), patch_sha256=patch)
    tried.review(by="outsider")

    keyed = Book("empty")
    first = keyed.freeze("till", settings={"presentation": "workspace", "extra_schema": {"type": "object"}})
    keyed.change_keys(runners=["second"])
    run = keyed.run(first, BAD, by="second")
    keyed.change_keys(removed={"second": [run.sha256]})
    keyed.freeze("till", (K1, K2), predecessors=[first.sha256])

    sealed = Book("empty")
    prior = sealed.freeze("till", sealed=True)
    start = sealed.start(prior, agent=AgentPlan(spec=AgentSpec(kind="gemini")))
    trace = lines(*Gemini.work()[:1], Gemini.event("message", role="assistant", content=GOOD), Gemini.result())
    sealed.reveal(prior, start, sealed.finish(prior, start, trace.decode()))

    partial = Book("empty")
    prior = partial.freeze("till")
    partial.withdraw(layout.beside(partial.run(prior, BAD + "\n").path, layout.RESPONSE))
    partial.start(prior)
    partial.freeze("later", sealed=True)

    stamped = Book("empty")
    stamped.add(Timestamp, subject=stamped.ledger, authority="none", evidence={layout.TOKEN: b"no token"})

    small = [Book("empty") for _ in range(3)]  # the shorter a story, the more often each field is hit
    small[0].run(text=GOOD)
    small[1].run(text=answer())
    prior, stop = small[2].freeze(), Failure(code="agent.timeout", party="agent", message="It was stopped.")
    small[2].finish(prior, small[2].start(prior), None, stop=stop)
    return tried, keyed, sealed, partial, stamped, *small


def check_record(data):
    try:
        record = records.parse(data)
    except ValueError:
        return "refused"
    assert record.type == json.loads(data)["type"] and records.parse(records.encode(record)) == record
    place = layout.place(record, sha256(data))
    assert place.isascii() and layout.is_record(place) and not {"", ".", ".."} & set(place.split("/"))
    if record.type in SEALABLE and not record.sealed:
        public, opening = sealing.seal(record, "5a" * 32)
        assert sealing.is_concealed(public) and sealing.unseal(records.parse(records.encode(public)), opening) == record
    return "parsed"


def check_opening(data):
    """The signer commits to any bytes at all. They may open only to a record with the published codes and links."""
    public = records.parse(_books()[2].files[_books()[2].last("receipt")]).model_copy(update={"sealed": sha256(data)})
    try:
        whole = sealing.unseal(public, data)
    except ValueError:
        return "refused"
    for name in ("type", "signer", "parents", "run", "outcome", "prior_sha256", "not_established"):
        assert getattr(whole, name) == getattr(public, name)
    assert [item.admitted for item in whole.findings] == [item.admitted for item in public.findings]
    return "opened"


def record_seeds():
    for book in _books():
        yield from ((0, book.files[path]) for path in book.made)
        yield from ((1, data) for path, data in book.vault.items() if path.endswith(layout.OPENING))


def check_ledger(view, data):
    try:
        tree = stories.Staged(data)
    except ValueError:
        return "passed over"
    reading = Reading(checks.examine(MemoryTree(tree.files), tree.history, Policy()))
    found = reading.verification
    assert strictjson.dumps(found.to_json()) and (found.result == "verified") == (not found.problems)
    _inert(verdict.lines(found))
    if found.result == "verified":
        _is_sound(tree.files, {entry.path for entry in reading.audit.entries.values() if entry.counted})
    view(reading)
    return found.result


def _is_sound(files, counted):
    """Check again, from the bytes and with none of the verifier's code, the heart of what `verified` means."""
    present = {sha256(data) for data in files.values()}
    starts, closed = set(), set()
    for path in counted:
        fields = json.loads(files[path])
        if fields["sealed"]:
            fields = json.loads(files[layout.beside(path, layout.OPENING)])["record"]
        assert present >= {*fields["parents"], *fields["corpus_files"], *(it["sha256"] for it in fields["evidence"])}
        if fields["type"] == "Start":
            starts.add(fields["run"])
        elif fields["type"] == "Receipt":
            closed.add(fields["run"])
            _is_sound_receipt(files, fields)
    assert starts and starts == closed


def _is_sound_receipt(files, receipt):
    outcome, findings = receipt["outcome"], receipt["findings"]
    assert (outcome in ("failed", "refused", "abandoned")) == (receipt["failure"] is not None)
    assert (outcome == "admitted") == (bool(findings) and not receipt["violations"])
    corpus = [data for path, data in files.items() if path.startswith(layout.CORPUS)]
    for claim in (item["claim"] for item in findings if item["admitted"]):
        assert any(len(offsets(data, claim["exact_bytes"].encode())) == 1 for data in corpus)
    if outcome == "tried" and receipt["trial"]["result"] == "demonstrated":
        ends = {
            step["on"]: step["exit_code"] for step in receipt["trial"]["steps"] if step["command"] == "verification"
        }
        assert ends["original"] not in (0, None) and ends["repaired"] == 0


def _inert(printed):
    text = "\n".join(printed)
    assert text.encode() and not {"\x1b", "\r", "\0", "\x85", "\u202e"} & set(text)


def _terminal(reading):
    found, runs = reading.verification, list(reading.runs(None))
    listed = log.Log(found.result, found.problems, len(runs), len(runs), [log.row(run) for run in runs])
    shown = [show.Shown(found.result, found.problems, show.detail(run)) for run in runs]
    assert strictjson.dumps([item.to_json() for item in (listed, *shown)])
    _inert(
        [
            *terminal_log.lines(listed, Screen()),
            *(line for item in shown for line in terminal_show.lines(item, Screen())),
        ]
    )


def _exports(reading):
    selection = Selection(reading, [run.id for run in reading.runs()])
    for name in ("sarif", "jsonld", "jsonl", "csv", "markdown"):
        text = "".join(write._UNSIGNED[name](selection)).encode()
        assert name not in ("sarif", "jsonld") or json.loads(text)


SOURCES = [
    "core/format/records.py",
    "core/format/receipt.py",
    "core/format/trial.py",
    "core/format/layout.py",
]
TARGETS = {
    "records": Target(
        lambda check, data: check(data),
        record_seeds,
        [check_record, check_opening],
        {"parsed", "opened", "refused"},
        SOURCES,
    ),
    "ledgers": Target(
        check_ledger,
        lambda: [(view, stories.tell(book)) for book in _books() for view in range(3)],
        [_terminal, _exports, lambda reading: None],
        {"verified", "incomplete", "failed"},
        SOURCES,
        "closed json",
    ),
}
