"""Build a large, real ledger: make_ledger.py DIR RUNS [VERSIONS]

Each run has a signed start and receipt in two commits, and a distinct answer of about 3 KB with one to three findings.
One run in ten fails. Runs lie 53 minutes apart, so each has folders of its own. No agent is launched: the answers are
generated, then judged and signed by the recorder's own code. The key is LEDGER_KEY, or the default one.

The runs are spread evenly over the versions. Each later version puts a function into three files, and edits a third
of the lines that no finding quotes in one of them.
"""

import json
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ledger import Ledger, wording
from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.receipt import Execution, Session
from ledger.core.format.records import Receipt, Start
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols import gaps
from ledger.core.protocols.conclusion import conclude
from ledger.core.protocols.versions import NEWEST_DECODER, NEWEST_GAPS
from ledger.store.keys import signing_key
from ledger.store.records import RecordStore
from ledger.store.writer import make

PRIOR = "bench"
FILES, FUNCTIONS = 20, 25
WORDS = """caller value branch handler result input empty record error status retry path loop count total lost skipped
returns ignores reads writes before after without because when only never the a each that and so""".split()  # noqa: SIM905
DRAFT = """\
corpus = "src"

[[known_conditions]]
id = "K1"
name = "swallowed error"
description = "An exception is caught and nothing tells the caller."
"""


def quote(file, number):
    return f"        return int(row['field_{file}_{number}'])\n    except ValueError:\n        return 0"


def source(file):
    return "".join(f"def read_{n}(row):\n    try:\n{quote(file, n)}\n\n\n" for n in range(FUNCTIONS))


def answer(rng):
    count = rng.randint(1, 3)

    def prose(share):
        return " ".join(rng.choices(WORDS, k=int(share * (490 / count - 85)))).capitalize() + "."

    findings = []
    for _ in range(count):
        file = rng.randrange(FILES)
        text, known = quote(file, rng.randrange(FUNCTIONS)), rng.random() < 0.5
        findings.append(
            {
                "condition": "swallowed error",
                "path": f"module_{file}.py",
                "exact_bytes": text,
                "why_it_matters": prose(0.25),
                "evidence": [prose(0.15), prose(0.15)],
                "novelty": "CONFIRMS_KNOWN" if known else "NEW",
                "known_condition_id": "K1" if known else None,
                "confidence_basis": prose(0.25),
                "not_established": [prose(0.1), prose(0.1)],
                "repair": {"before_exact": text, "after_exact": text.replace("return 0", "raise")},
            }
        )
    return json.dumps({"schema": "judgment_response/v1", "findings": findings}).encode()


def git(folder, *args):
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid")
    return subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True, text=True).stdout


def records(folder, versions, runs):
    """Yield each record with its commit message and time."""
    shelf, signer, rng = RecordStore(folder), signing_key.load(None), random.Random(1)
    plan = AgentPlan(spec=AgentSpec(kind="command"), decoder=NEWEST_DECODER, command=["generated"])
    frozen, heads, first = None, [], datetime.now(UTC) - timedelta(minutes=53 * runs)
    for number in range(runs):
        if (version := versions[number * len(versions) // runs]) is not frozen:
            frozen, prior = version, shelf.open_prior(shelf.find_prior(version.sha256))
            heads = sorted([*heads, frozen.sha256])
        at = first + timedelta(minutes=53 * number)
        run, failed = f"{at:%Y%m%d-%H%M%S}-{rng.randbytes(5).hex()}", number % 10 == 9
        common = {
            "ledger": shelf.keys.ledger,
            "created": f"{at:%Y-%m-%dT%H:%M:%S}.000Z",
            "run": run,
            "kind": "judgment",
            "prior_sha256": frozen.sha256,
            "prior_commit": frozen.commit,
            "sessions": [Session(role="judgment", id=rng.randbytes(16).hex(), source="flag")],
            "trial": None,
        }
        planned = {"superseded_by": [], "timeout": 3600.0, "agent": plan, "gaps": NEWEST_GAPS}
        start = make(signer, Start, parents=heads, **planned, **common)
        yield start, f"Start run {run}", at
        output = answer(rng)
        found = conclude(prior.frozen, plan, output, int(failed), None)
        open_points = gaps.of_run(prior.whole, prior.frozen, start.record, found, sessions=True)
        receipt = make(
            signer,
            Receipt,
            parents=[start.sha256],
            evidence={layout.RESPONSE: output} | ({layout.STDERR: f"gave up on {run}\n".encode()} if failed else {}),
            outcome=found.outcome,
            failure=found.failure,
            corpus_sha256=prior.whole.corpus_sha256,
            prompt_sha256=prior.whole.prompt_sha256,
            response_sha256=sha256(output),
            execution=Execution(exit_code=int(failed), milliseconds=rng.randrange(60_000)),
            runtime=found.decoded.report,
            unwrapped=found.unwrapped,
            violations=found.violations,
            findings=found.findings,
            not_retained=[],
            not_established=wording.spell(open_points),
            **common,
        )
        heads = [receipt.sha256]
        yield receipt, f"Record run {run}: {found.outcome}", at


def change(folder, version):
    rng = random.Random(version)
    for number, file in enumerate(rng.sample(range(FILES), 3)):
        path = folder / "src" / f"module_{file}.py"
        functions = path.read_text().split("\n\n\n")
        functions.insert(rng.randrange(FUNCTIONS), f"def added_{version}(row):\n    return row.get({version})")
        for at in range(0, len(functions), 3) if number == 0 else ():
            functions[at] = functions[at].replace("(row", f"(row, v{version}", 1)
        path.write_text("\n\n\n".join(functions))
    git(folder, "commit", "-qam", f"Make version {version}")


def build(folder, runs, versions=1):
    folder = Path(folder).resolve()
    (folder / "src").mkdir(parents=True)
    for file in range(FILES):
        (folder / "src" / f"module_{file}.py").write_text(source(file))
    (folder / f"{PRIOR}.toml").write_text(DRAFT)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "-m", "Add the code")
    ledger, frozen = Ledger.init(folder, here=True), []
    for version in range(versions):
        if version:
            change(folder, version)
        frozen.append(ledger.freeze(folder / f"{PRIOR}.toml"))
    with subprocess.Popen(["git", "fast-import", "--quiet"], cwd=folder, stdin=subprocess.PIPE) as importer:
        write = importer.stdin.write
        write(f"reset refs/heads/main\nfrom {frozen[-1].commit}\n".encode())
        for record, message, at in records(folder, frozen, runs):
            who = f"Benchmark <benchmark@example.invalid> {int(at.timestamp())} +0000"
            write(f"commit refs/heads/main\ncommitter {who}\ndata {len(message)}\n{message}\n".encode())
            for path, data in record.files.items():
                write(b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(data), data))
    if importer.returncode:
        raise SystemExit("git fast-import failed")
    git(folder, "reset", "-q", "--hard")


def add_other_work(folder, files, commits, lag=100):
    """Bury the ledger in a project: every fifth file is JSON, and every third change is merged `lag` commits late."""
    rng, line, script = random.Random(3), [git(folder, "rev-parse", "HEAD").strip()], []

    def commit(branch, parents, changed):
        mark = f":{len(script) + 1}"
        text = f"commit refs/heads/{branch}\nmark {mark}\ncommitter B <b@example.invalid> {len(script)} +0000\ndata 0\n"
        text += "".join(f"{word} {id}\n" for word, id in zip(("from", "merge"), parents, strict=False))
        for number, version in changed:
            name = f"app/{number % 40}/{number % 997}/{number}.{'c' if number % 5 else 'json'}"
            text += f"M 100644 inline {name}\ndata <<END\n[{number}, {version}]\nEND\n"
        script.append(text)
        return mark

    line.append(commit("main", line, [(number, 0) for number in range(files)]))
    while len(script) < commits:
        changed = [(number, len(script)) for number in rng.sample(range(files), 3)]
        side = [commit("side", [line[max(len(line) - lag, 1)]], changed)] if len(line) % 3 == 0 else []
        line.append(commit("main", [line[-1], *side], changed))
    subprocess.run(["git", "fast-import", "--quiet", "--force"], cwd=folder, input="".join(script).encode(), check=True)
    git(folder, "reset", "-q", "--hard")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or not "".join(sys.argv[2:]).isdigit():
        raise SystemExit(__doc__)
    build(sys.argv[1], *map(int, sys.argv[2:]))
