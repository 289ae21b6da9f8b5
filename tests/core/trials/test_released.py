"""A released version of the trial rules never changes. Each digest was taken from the release that brought it."""

import itertools
import json

from ledger.core import trials
from ledger.core.format.base import sha256
from ledger.core.format.prior import Condition
from ledger.core.format.trial import Attachment, Probe, Reproducer, Verification
from ledger.core.trials.task import Exit, File, exited
from tests.core.trials.trial_cases import ISOLATED, RUN, finding, frozen

FILES = {"a.txt": b"1\n2\n3\n4\nan old line\r\n5\n6\n7\nend", "d/\xe9 b.txt": b"old\n"}
PROBE = Probe(argv=["sh", "{script}"], script="exit 10", positive="yes", negative="no")
CONDITIONS = [Condition(id="K1", name="one", description="The first.", probe=PROBE)]
COMMANDS = [None, Verification(argv=["sh", "./a.txt"]), Verification(argv=["test"], control=["control"])]
LATE = Reproducer(argv=["late"], timeout=1.0, files=[Attachment(name="r.sh", sha256=sha256(b"r"))])
CLAIMS = [{}, {"after": None}, {"after": "", "known": "K1"}, {"path": "d/\xe9 b.txt"}, {"quote": "end", "after": "x\n"}]
ENDS = [exited(0), exited(1, b"out"), exited(10), exited(127), exited(-9), Exit("timeout")]


def behaviour(version):
    for verification, late, claim in itertools.product(COMMANDS, [None, LATE], CLAIMS):
        prior = frozen(FILES, CONDITIONS, verification=verification)
        trial = trials.of(version, prior, finding(**claim), late, {"r.sh": b"r"} if late else {})
        uploads = trials.relay(version).uploads({"a": File(b"a", True)}, [step.task for step in trial.steps])
        yield trial.copies.to_json(), {name: sha256(data) for name, data in uploads.items()}
        count = len(trial.steps)
        endings = list(itertools.product(ENDS[:2], repeat=count)) if not claim else []
        endings += [(*[ENDS[0]] * at, end, *[ENDS[1]] * (count - at - 1)) for at in range(count) for end in ENDS]
        for exits in endings:
            report = trial.report(RUN, exits, ISOLATED)
            yield report.to_json(), [gap.to_json() for gap in trial.gaps(report)]


def test_version_1():
    assert (
        sha256(json.dumps(list(behaviour(1))).encode())
        == "50b90dc541b1f54591ea1de5e1d71d3c2ae0482525c54962a56af268fe3c1348"
    )
