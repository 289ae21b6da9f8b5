"""`make bench`: the ledger beside its peers, as CPU time of whole processes, children included.

The two sides of a row take turns, and the median counts. See docs/performance.md.
"""

import argparse
import json
import os
import platform
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ledger.render.exports import FORMATS
from tests.benchmarks import make_ledger, make_scans

HERE, BIN = Path(__file__).parent, Path(sys.executable).parent
LEDGER = BIN / "ledger"


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float


def resident(pid):
    """Bytes held by a process and its descendants, with shared pages divided among them. Linux only."""
    total = 0
    with suppress(OSError, ValueError, IndexError):
        total = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident(child) for child in children.read_text().split())
    return total


def measure(command, folder, *, memory=False):
    began, peak, done = time.perf_counter(), [0], threading.Event()
    process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def watch():
        while memory and not done.wait(0.25):
            peak[0] = max(peak[0], resident(process.pid))

    watcher = threading.Thread(target=watch)
    watcher.start()
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    done.set()
    watcher.join()
    if process.returncode:
        raise SystemExit(f"{command} exited with {process.returncode}")
    largest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, wall, max(peak[0], largest) / 1e6)


def compare(repeats, *sides):
    for side in sides if repeats > 1 else ():
        side()  # warm the caches
    rounds = [[side() for side in sides] for _ in range(repeats)]
    return [
        Cost(*(statistics.median(getattr(cost, name) for cost in costs) for name in ("cpu", "wall", "megabytes")))
        for costs in zip(*rounds, strict=True)
    ]


def row(work, ours, theirs, must, aim):
    ours, theirs = ours.cpu, theirs.cpu
    verdict = "met" if ours / theirs <= must else "MISSED"
    print(f"| {work} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} | {must}: {verdict} | {aim} |", flush=True)


def ledger_of(folder, runs, versions=1):
    path = folder / (f"ledger-{runs}" + f"-{versions}" * (versions > 1))
    if not path.exists():
        # In a process of its own: a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, HERE / "make_ledger.py", path, str(runs), str(versions)], check=True)
    return path


def bench_verify(folder, runs):
    small, chain = ledger_of(folder, runs), folder / f"chain-{runs}.db"
    peer = [sys.executable, HERE / "peer_chain.py"]
    if not chain.exists():
        subprocess.run([*peer, "make", chain, str(2 * runs)], check=True)
    ours, theirs = compare(
        9,
        lambda: measure([LEDGER, "verify"], small, memory=True),
        lambda: measure([*peer, "verify", chain, str(2 * runs)], folder),
    )
    row(f"`verify` of {runs:,} runs / agent-receipts, {2 * runs:,} receipts", ours, theirs, 0.85, 0.6)
    return [f"`verify` of {runs:,} runs: {ours.wall:.1f} s on the clock, {ours.megabytes:.0f} MB."]


def bench_views(folder, runs):
    """The first round of `compare` fills the index, and is not counted."""
    paths, answer = [ledger_of(folder, runs), ledger_of(folder, 10)], folder / "answer"
    answer.write_bytes(make_ledger.answer(random.Random(0)))
    heads = {path: make_ledger.git(path, "rev-parse", "HEAD").strip() for path in paths}
    for name, view in {
        "show latest": ["show", "latest"],
        "log --limit 20": ["log", "--limit", "20"],
        "scan": ["scan", f"{make_ledger.PRIOR}.toml", "--", "cat", answer],
    }.items():
        many, few = compare(5, *(lambda at=at, view=view: measure([LEDGER, *view], at) for at in paths))
        row(f"`{name}`, warm: {runs:,} runs / 10", many, few, 2, 1.2)
    for path, head in heads.items():
        make_ledger.git(path, "reset", "-q", "--hard", head)
    return []


def bench_cases(folder, runs):
    """One scanner's run with many results, all of them triaged."""
    paths = [make_scans.many_cases(folder / f"cases-{count}", count) for count in (runs // 2, runs // 20)]
    works = {"report": ["report", "--out", "../site"], "learn": ["learn"]}
    works |= {f"export --format {it}": ["export", "--format", it] for it in FORMATS}

    def once(work, at):
        cost = measure([LEDGER, *work], at)
        shutil.rmtree(folder / "site", ignore_errors=True)
        make_ledger.git(at, "checkout", "-q", ".")
        return cost

    for path in paths:
        measure([LEDGER, "findings"], path)
    for name, work in works.items():
        many, few = compare(1, *(lambda at=at, work=work: once(work, at) for at in paths))
        row(f"`{name}`: {runs // 2:,} cases / {runs // 20:,}", many, few, 12, 8)
    return []


def bench_minified(folder, runs):
    before, after = make_scans.rebuilt_bundle(folder / "minified")
    cold = ["env", "LEDGER_NO_INDEX=1", LEDGER, "findings"]
    ours, theirs = compare(3, lambda: measure(cold, after), lambda: measure(cold, before))
    row("`findings` after a minified file with 300 results is rebuilt / before", ours, theirs, 3, 1.5)
    return []


def bench_findings(folder, runs):
    path, views = ledger_of(folder, runs, 200), (["findings"], ["findings", "--all", "--json"])
    whole, *costs = compare(3, *(lambda it=it: measure([LEDGER, *it], path) for it in (["verify"], *views)))
    for view, cost in zip(views, costs, strict=True):
        row(f"`{' '.join(view)}` on {runs:,} runs over 200 versions, a second time / `verify`", cost, whole, 0.33, 0.2)
    return []


def bench_report(folder, runs):
    out = Path(tempfile.mkdtemp(dir=folder))
    cost = measure([LEDGER, "report", "--out", out], ledger_of(folder, runs))
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    shutil.rmtree(out)
    return [f"`report` of {runs:,} runs: {cost.cpu:.1f} s of CPU, {cost.wall:.1f} s on the clock, {size / 1e6:.0f} MB."]


def bench_busy(folder, runs):
    alone, busy = ledger_of(folder, 1), folder / f"busy-{runs}"
    if not busy.exists():
        shutil.copytree(alone, busy)
        make_ledger.add_other_work(busy, files=5 * runs, commits=2 * runs)
    ours, theirs = compare(9, *(lambda at=at: measure([LEDGER, "log"], at) for at in (busy, alone)))
    row(f"`log` of one run among {2 * runs:,} commits, a second time / alone", ours, theirs, 2, 1.2)
    return []


def bench_scale(folder, runs):
    small, large = ledger_of(folder, runs), ledger_of(folder, 10 * runs)
    many, few = compare(2, *(lambda at=at: measure([LEDGER, "verify"], at, memory=True) for at in (large, small)))
    row(f"`verify` of {10 * runs:,} runs / of {runs:,}", many, few, 12, 10)
    verdict = "met" if many.megabytes <= 780 else "MISSED"
    return [
        f"`verify` of {10 * runs:,} runs: {many.wall:.1f} s on the clock, {many.megabytes:.0f} MB (780: {verdict})."
    ]


def bench_run(folder, runs):
    empty, large, scratch = ledger_of(folder, 0), ledger_of(folder, runs), Path(tempfile.mkdtemp(dir=folder))
    (scratch / "answer").write_bytes(make_ledger.answer(random.Random(0)))
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", scratch / "key"], check=True)
    run = [LEDGER, "run", make_ledger.PRIOR, "--", "cat", scratch / "answer"]
    heads = {path: make_ledger.git(path, "rev-parse", "HEAD").strip() for path in (empty, large)}
    fresh, full, peer = compare(
        15,
        lambda: measure(run, empty),
        lambda: measure(run, large),
        lambda: measure([BIN / "in-toto-run", "-n", "step", "--signing-key", "key", "--", "true"], scratch),
    )
    for path, head in heads.items():
        make_ledger.git(path, "reset", "-q", "--hard", head)
    row("`run` / `in-toto-run -- true`", fresh, peer, 2, 1.3)
    row(f"`run` on {runs:,} runs / on none", full, fresh, 2, 1.2)
    return [f"`run`: {fresh.wall:.2f} s on the clock."]


def in_parts(folder, count):
    """Make a project of `count` files that each fill a part, with its ledger on a branch."""
    repository, rng = Path(tempfile.mkdtemp(dir=folder)), random.Random(count)
    for number in range(count):
        (path := repository / f"src/{number % 30}/file_{number}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"total_{line} = count * {rng.randrange(10**6)}\n" for line in range(140)))
    (repository / "parts.toml").write_text('corpus = "src"\npart_bytes = 4096\n')
    for step in (("init", "-q"), ("add", "-A"), ("-c", "gc.auto=0", "commit", "-qm", "Add the code")):
        make_ledger.git(repository, *step)
    measure([LEDGER, "init"], repository)
    return repository


def bench_parts(folder, runs):
    """A part's time is that of a whole first scan, with its freeze and its summary, divided by the parts."""
    (answer := folder / "no-findings").write_text('{"schema": "judgment_response/v1", "findings": []}')
    alone, agent = in_parts(folder, 1), ["--", "cat", answer]
    measure([LEDGER, "freeze", "parts.toml"], alone)

    def scan(count):
        repository = in_parts(folder, count)
        cost = measure([LEDGER, "scan", "parts.toml", "--parts", *agent], repository)
        if (made := make_ledger.git(repository, "ls-tree", "-r", "ledger").count("/receipt.json\n")) != count:
            raise SystemExit(f"{count} parts gave {made} receipts")
        shutil.rmtree(repository)
        return cost

    (run,) = compare(5, lambda: measure([LEDGER, "run", "parts", *agent], alone))
    small, large = runs // 100, runs // 10
    shutil.rmtree(alone)
    few = scan(small)
    row(f"one of {small:,} parts / a separate `run`", replace(few, cpu=few.cpu / small), run, 0.5, 0.25)
    many = scan(large)
    row(f"`scan --parts`: {large:,} parts / {small:,}", many, few, 12, 10)
    return [f"`scan --parts` of {large:,} parts: {many.wall:.0f} s on the clock."]


def bench_freeze(folder, runs):
    repository, rng = Path(tempfile.mkdtemp(dir=folder)), random.Random(2)
    names = [f"src/{number % 100}/file_{number}.py" for number in range(runs)]
    for name in names:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text("".join(f"{rng.randbytes(49).hex()}x\n" for _ in range(100)))
    (repository / "big.toml").write_text('corpus = "src"\npresentation = "workspace"\n')
    for step in (("init", "-q"), ("add", "-A"), ("-c", "gc.auto=0", "commit", "-qm", "Add the code")):
        make_ledger.git(repository, *step)
    measure([LEDGER, "init", "--here"], repository)

    def freeze():
        cost = measure([LEDGER, "freeze", "big.toml"], repository)
        make_ledger.git(repository, "reset", "-q", "--hard", "HEAD~")  # so that the next one is a first freeze too
        return cost

    ours, theirs = compare(7, freeze, lambda: measure(["sha256sum", *names], repository))
    shutil.rmtree(repository)
    row(f"`freeze` of {runs:,} files, {runs // 100} MB / `sha256sum`", ours, theirs, 2, 1)
    return []


def bench_version(folder, runs):
    trace = subprocess.run([sys.executable, "-X", "importtime", LEDGER, "--version"], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.stderr.splitlines()}
    heavy = sorted(loaded & {"git", "pydantic", "pydantic_core", "cryptography", "nacl", "typer"})
    (cost,) = compare(9, lambda: measure([LEDGER, "--version"], folder))
    return [f"`--version`: {cost.cpu:.2f} s; git, model or crypto libraries imported: {json.dumps(heavy)}."]


BENCHMARKS = {
    name.removeprefix("bench_"): value for name, value in list(globals().items()) if name.startswith("bench_")
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS), help="which to measure")
    parser.add_argument("--runs", type=int, default=10_000, help="the size of the smaller ledger")
    parser.add_argument("--keep", type=Path, help="build the ledgers here, and reuse them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        os.environ.update(XDG_CONFIG_HOME=str(folder / "config"), GIT_CONFIG_GLOBAL=os.devnull)
        os.environ.update(XDG_CACHE_HOME=str(folder / "cache"), XDG_DATA_HOME=str(folder / "data"))
        for name in ("LEDGER_KEY", "LEDGER_NO_INDEX", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(name, None)
        git = make_ledger.git(folder, "--version").strip()
        print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {git}\n")
        print("| work / compared with | time | its time | ratio | must | aim |\n|---|---|---|---|---|---|")
        notes = [note for name in options.only for note in BENCHMARKS[name](folder, options.runs)]
        print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
