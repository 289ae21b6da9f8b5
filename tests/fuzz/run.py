"""Coverage-guided fuzzing: `make fuzz ARGS="--seconds 600 answers ledgers"`. See docs/architecture.md."""

import argparse
import importlib.util
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.fuzz.catalogue import NAMES

ROOT = Path(__file__).resolve().parents[2]


def fuzz(name, seconds, folder):
    """Fuzz one target in a process of its own, print what came of it, and tell whether it held."""
    for part in ("corpus", "findings"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    spent = _cpu_seconds()
    with tempfile.TemporaryDirectory() as home, open(folder / "log", "wb") as log:
        # No target sees the user's keys, ssh-agent, git configuration or credentials.
        env = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "GIT_CONFIG_NOSYSTEM": "1"}
        command = [sys.executable, "-m", "tests.fuzz.worker", name, str(seconds), str(folder)]
        done = subprocess.run(command, cwd=ROOT, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log)
    lines = done.stdout.decode(errors="replace").splitlines()
    findings = [line for line in lines if line.startswith("finding ")]
    tally = next((line for line in reversed(lines) if line.startswith("ran ")), None)
    print(f"{name}: {tally or 'did not run'}; {_cpu_seconds() - spent:.0f} CPU s; {len(findings)} findings")
    for line in findings:
        print(f"  {line}")
    if done.returncode or not tally:
        print(f"  it crashed, hung or could not start: see {folder / 'log'}")
    sys.stdout.flush()
    return bool(tally) and not findings and not done.returncode


def _cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"default: all of {', '.join(NAMES)}")
    parser.add_argument("--seconds", type=int, default=30, help="for each target (default: 30)")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/fuzz", help="for corpora, logs and findings")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(NAMES):
        parser.error(f"no such target: {', '.join(sorted(unknown))}. Choose from {', '.join(NAMES)}.")
    if options.seconds < 1:
        parser.error("--seconds must be at least 1.")
    if not importlib.util.find_spec("atheris"):
        parser.error("atheris is not installed. `make fuzz` installs it.")
    held = [fuzz(name, options.seconds, options.folder.resolve() / name) for name in options.targets or NAMES]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
