"""Version 2 of the trial rules never changes. See `tests/core/pins.py`."""

import itertools
import json
from dataclasses import astuple, replace
from types import SimpleNamespace as Stub
from unittest import mock

import pytest

from ledger.core import trials
from ledger.core.decoders.v1 import transcript
from ledger.core.format.base import sha256
from ledger.core.format.prior import Layout, SupportFile
from ledger.core.format.trial import Verification
from ledger.core.trials.base import Mismatch
from ledger.core.trials.task import Exit, File, Task, exited
from ledger.core.trials.v1.relay import COMMAND, RelayError
from ledger.core.trials.v2 import junit, outcomes, paths
from ledger.core.trials.v2.trial import answered
from tests.core.pins import digest, picker, spoiled
from tests.core.trials.test_released import CONDITIONS, LATE
from tests.core.trials.test_rules_2 import claim, ending
from tests.core.trials.trial_cases import ISOLATED, RUN, frozen

FILES = {"a.txt": b"1\nan old line\r\nend", "d/\xe9 b.txt": b"old\n", "tests/t.txt": b"assert old\n"}
SUPPORT = ("Makefile", "a.txt", "src/a.txt", "tests/far.txt", "lib/x")
LAYOUTS = [None, *(Layout(corpus=a, cwd=b) for a, b in (("src", "src"), ("src", ""), ("tests/in", "lib/y"), ("", "d")))]
WHOLE = Verification(argv=["t"], control=["c"], setup=["s"], report="r.xml", env={"TZ": "UTC"}, timeout=7.0)
COMMANDS = [
    *(None, WHOLE, Verification(argv=["t"], tests=["*b.txt", "../lib"]), Verification(argv=["t"], report="r.xml")),
    *(
        Verification(argv=["sh", word], control=["c"], tests=[])
        for word in ("./a.txt", "src/a.txt", "/a.txt", "a.txt~")
    ),
]
EDITS = [
    (),
    (("tests/t.txt", "assert", ""),),
    (("d/\xe9 b.txt", "old", "x"), ("a.txt", "1", None), ("a.txt", "end", "end")),
]
BROUGHT = [
    "./r.sh",
    "tests/t.txt",
    "a.txt",
    "a.txt/x",
    "d",
    "d/\xe9 b.txt",
    "x/.GIT/y",
    "x/../y",
    "x\0",
    "r.sh/x",
    "d/new",
]
ODD = [exited(126), exited(128), exited(-9), Exit("exit", -1), Exit("exit", 192), Exit("exit", 193), Exit("exit")]
ODD += [Exit("timeout"), Exit("exit", 2, in_setup=True), Exit("exit", 0, in_setup=True), exited(0), exited(1)]
MISSING = b"No module named x"


def prior(verification, layout=None, files=FILES):
    plain = frozen(files, CONDITIONS, verification=verification)
    support = [SupportFile(path=path, sha256=sha256(path.encode()), size=1) for path in SUPPORT]
    return replace(plain, manifest=plain.manifest.model_copy(update={"layout": layout, "support": support}))


def some_trial(pick):
    content, files = prior(pick(COMMANDS), pick(LAYOUTS)), [{"path": pick(BROUGHT), "text": "x"} for _ in range(2)]
    given = {"command": pick(["sh r.sh", ["sh", "r.sh"]]), "files": pick([None, files[:1], files[:1], files])}
    main = pick([{}, {}, {}, {"after": None}, {"after": "", "known": "K1"}, {"known": "K2"}])
    tried = claim(*pick(EDITS), reproducer=pick([None, given, given, given]), **main)
    own = answered(content, tried)
    late = pick([None, None, LATE, own, own, own, LATE.model_copy(update={"from_answer": True})])
    return trials.of(2, content, tried, late, {"r.sh": b"r"})


def planned(trial):
    uploads = trials.relay(2).uploads(
        {"a": File(b"a", True), "l": File(b"a", link=True)}, [it.task for it in trial.steps]
    )
    hashes = {name: sha256(data) for name, data in (uploads | {"": trial.patch(), "top": trial.patch("top")}).items()}
    return trial.copies.to_json(), hashes, list(trial.reproducer_files), list(trial.changes)


def judged(trial, exits, isolation=ISOLATED):
    report = trial.report(RUN, exits, isolation)
    return report.to_json(), [(gap.code, gap.finding) for gap in trial.gaps(report)]


def plans():
    pick = picker(1)
    for _ in range(160):
        trial = some_trial(pick)
        try:
            yield planned(trial)
        except Mismatch:
            yield "mismatch"
            continue
        ends = {"probe": pick([0, 10, 1]), "control": 0, "verification": pick([0, 1])}
        if trial.deciding:
            ends.pop(trial.deciding.command, None)
        exits = [exited(ends.get(it.command, int(it.on != "repaired"))) for it in trial.steps]
        yield judged(trial, exits, ISOLATED.model_copy(update=pick([{}, {"network": "open"}, {"separate": False}])))
        if trial.deciding:
            files = pick([FILES, FILES, FILES | {pick([*FILES, "r.sh"]): b"changed"}, {"a.txt": FILES["a.txt"]}])
            try:
                retest = trials.retest(trial, [], prior(WHOLE, pick([trial.frozen.manifest.layout, *LAYOUTS]), files))
                yield planned(retest), judged(retest, [exited(0)] * 2)
            except Mismatch:
                yield "mismatch"


def some_exit(pick, usual, report):
    """Mostly what `usual` says of each test, so that the last rows of the table are reached too."""
    marks = [pick([mark] * 24 + [*"+-!~?", ""]) for mark in usual]
    code = pick([int(any(mark in ("-", "!", "?") for mark in marks))] * 12 + [0, 1])
    listed = ending(f"{code} {' '.join(name + mark for name, mark in zip('abc', marks, strict=True) if mark)}")
    end = pick([listed if report else exited(code)] * 50 + [exited(code), listed, pick(ODD), pick(ODD)])
    return replace(end, output=pick([b"", b"", b"out", MISSING]))


STATES = [*("-++", "+++") * 3, "-+-", "++-", "+-+", "-~~", "+~~", "~~~", "!!!", "-+?", ("-", "", ""), ("+", "", "")]


def results(seed):
    pick = picker(seed)
    commands = [*[WHOLE] * 3, WHOLE.model_copy(update={"control": None}), Verification(argv=["t"], control=["c"])]
    claims = [claim(known="K2"), claim(*EDITS[1], known="K2"), claim(*EDITS[1], known="K2", after=None)]
    shapes = [trials.of(2, prior(a), b, c) for a, b, c in itertools.product(commands, claims, (None, None, LATE))]
    for _ in range(300):
        trial, before = pick(shapes), pick(STATES)
        usual = {"original": before, "repaired": pick([before, "+++", ("+", *before[1:]), pick(STATES)])}
        usual["sabotaged"], reports = pick(STATES), {name: pick([1, 1, 1, 0]) for name in ("control", "reproducer")}
        guard = pick([usual, *[dict.fromkeys(usual, pick(["+++", "+++", "++-", pick(STATES)]))] * 3])
        exits = []
        for step in trial.steps:
            state = (usual if step.command == trial.deciding.command else guard)[step.on]
            end = some_exit(pick, state, step.task.report and reports.get(step.command, 1))
            exits.append(pick([exits[-1]] * 5 + [end]) if step.round == 2 else end)
        yield judged(trial, exits)


def retests():
    pick, earlier = picker(3), trials.of(2, prior(WHOLE), claim())
    shapes = [trials.retest(earlier, fixed, prior(WHOLE, files={})) for fixed in ([], ["a"], ["b", "a"])]
    for _ in range(300):
        first, second = (some_exit(pick, state, pick([1, 1, 1, 0])) for state in (pick(STATES), pick(STATES)))
        yield judged(pick(shapes), [first, pick([first, first, replace(first, code=1), second])])
    many = [f"t{number:04}" for number in range(1001)]
    failing, passing, last = (ending(f"1 {f'{a} '.join(many)}{b}") for a, b in ("--", "++", "+-"))
    for count, exits in itertools.product((999, 1000), ([failing] * 2, [last] * 2, [passing, failing])):
        yield judged(trials.retest(earlier, many[:count], prior(WHOLE)), exits)
    plain = trials.of(2, prior(COMMANDS[3]), claim(known="K2"))
    yield judged(plain, [failing] * 3 + [replace(passing, code=0)] * 2)


def lists_and_patterns():
    yield paths.TESTS, [mark.decode() for mark in outcomes.NOT_COLLECTED]
    yield junit.statuses(b"passed a\nfailed a #2\nerror a\n\nodd\nfailed \xe2\x82 \xed\xa0\x80\xc2\x85\r\npassed cut")
    pick, pieces = picker(4), [*"aab//***?[]!-^.\\", "**", "..", "[a-b]", "[!a]", "[b-a!]", "[]]", "/**/", "\xe9"]
    names = ["a", "b", "ab", "a/b", "b/a", "a/a/b", "b/ab/a", "a/b/a/b", "A", "!", "]", "[", "-", "a\nb", "\xe9", "^"]
    for _ in range(500):
        patterns = ["".join(pick(pieces) for _ in range(pick([1, 2, 3, 4]))) for _ in range(pick([0, 1, 1, 1, 2]))]
        corpus = pick(["", "a", "a/b"])
        yield [name for name in names if paths.named(patterns, corpus, name)]


def patches():
    pick = picker(5)
    for _ in range(150):
        lines = [f"<{number}>" + pick(["\n", "\n", "\n", "\r\n", "\r"]) for number in range(pick(range(1, 30)))]
        lines[-1] = pick([lines[-1], lines[-1].strip()])
        quotes = dict.fromkeys(pick(lines) for _ in range(4))
        edits = [("a.txt", pick([it, it.strip()]), pick(["", "x", "x\n", "\n\n", f"{it}y\n"])) for it in quotes]
        tried = claim(*edits[1:], quote=edits[0][1], after=edits[0][2])
        yield trials.of(2, frozen({"a.txt": "".join(lines).encode()}), tried).patch().decode()
    undone = claim(("a.txt", "b", "ab"), quote="a", after="")
    yield trials.of(2, frozen({"a.txt": b"ab\n"}), undone).patch().decode()


def relayed(text, code=0):
    """Stand in for a conversation's log, whose reading is pinned with the decoders."""
    asked = {"name": "exec", "arguments": json.dumps({"command": COMMAND})}
    call = {"id": "1", "function": asked, "tool_info": {"name": "exec", "type": "truefoundry-system"}}
    content = json.dumps({"success": True, "response": {"exitCode": code, "result": text}})
    events = [{"type": "turn.created"}, {"type": "model.message", "tool_calls": [call]}]
    events += [{"type": "tool.response", "content": content}, {"type": "turn.done"}]
    return Stub(failure=None, session_id="s", events=events)


def reply(files, tasks, *ends):
    hashes = {name: sha256(data) for name, data in trials.relay(2).uploads(files, tasks).items()}
    plain = {"ended": "exit", "code": 0, "output": "", "cut": False, "in_setup": False, "tests": None}
    return {"sha256": hashes, "exits": [plain | {"name": it.name} | end for it, end in zip(tasks, ends, strict=True)]}


def relays():
    tasks = [Task(name, ["t"], 1, {}) for name in "ab"]
    whole = reply({}, tasks, {"tests": "passed a\n", "output": "\xe9"}, {"code": -9, "tests": 0})
    logs = [relayed(json.dumps(it)) for it in (whole, *spoiled(whole, None, True, -1, 1, "timeout"))]
    logs += [relayed(text, code) for code in (0, 1, 2) for text in ("", " \t\r\n", "\x0b", "\u2003", "no python3")]
    logs += [Stub(failure=Stub(code="runtime.error", message="")), Stub(**vars(logs[0]) | {"events": [{"type": "x"}]})]
    for log in logs:
        with mock.patch.object(transcript, "read", return_value=log):
            try:
                yield [repr(astuple(end)) for end in trials.relay(2).read(b"", {}, tasks)[1]]
            except RelayError as error:
                yield error.code


RELEASED = [
    (plans, (), "4039f7a8f364388a3c5ef49633b13da02c14de290a7f6bd8cd97fb131a8177ed"),
    (results, (1,), "cb680eb451804b1a423ae34b36924c0820c870e73ce7a0842b028b34969e61ef"),
    (results, (2,), "54d31453a542d9a4a4c1402e02e08b6af7fe70b4ff22f88a8bf55f869d173791"),
    (retests, (), "5b6f406cf3ac55a35ff650bd663ce321a3580186a8e614e256a2cc03e350ff3d"),
    (lists_and_patterns, (), "06e4a15b8884f08df45e6311f25c36a9546be531efe2d3d330b188368cd2806d"),
    (patches, (), "c93cb4b3c38927135bdc09b8bdead3be9e3b59a528b6edb762c68c250af16ce7"),
    (relays, (), "497ca92f7bc83bfa42575165e4c9e463a61dd38338d7738cf177c634b8e69110"),
]


@pytest.mark.parametrize(("behaviour", "arguments", "expected"), RELEASED, ids=lambda it: getattr(it, "__name__", ""))
def test_version_2_never_changes(behaviour, arguments, expected):
    assert digest(behaviour(*arguments)) == expected
