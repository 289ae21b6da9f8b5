"""Ledgers of a few scans with many results. A generated SARIF log stands in for the scanner."""

import json
import random
import shutil

from ledger import Ledger
from tests.benchmarks.make_ledger import git

PER_FILE = 50


def _start(folder, files):
    _write(folder, files)
    git(folder, "init", "-q", "-b", "main")
    ledger = Ledger.init(folder, here=True)
    (folder / "priors/example.toml").write_text('corpus = "src"\n')
    return ledger


def _write(folder, files):
    (folder / "src").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / "src" / name).write_text(text)


def _scan(ledger, places):
    """`places` are the path, line, first column and last column of each result."""
    results = [
        {
            "ruleId": f"R{number % 7}",
            "message": {"text": f"A call to eval, number {number}, may run what a caller sends."},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": path}, "region": region}}],
        }
        for number, (path, *span) in enumerate(places)
        for region in [dict(zip(("startLine", "startColumn", "endColumn"), span, strict=True))]
    ]
    log = ledger.root / ".git/log.sarif"
    log.write_text(json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "x"}}, "results": results}]}))
    git(ledger.root, "add", "-A")
    git(ledger.root, "commit", "-qm", "Change the code")
    done = ledger.scan(command=["cat", log], agent="sarif")
    assert done.result.outcome == "admitted", done.result.receipt.violations[:3]
    return done


def many_cases(folder, count):
    if not folder.exists():
        line = "def read_{0}_{1}(row):\n    return eval(row['field_{0}_{1}'])\n\n\n"
        files = {f"m{n}.py": "".join(line.format(n, at) for at in range(PER_FILE)) for n in range(count // PER_FILE)}
        ledger = _start(folder, files)
        done = _scan(ledger, [(name, 4 * at + 2, 12, 16) for name in files for at in range(PER_FILE)])
        ledger.triage(done.new, "accepted", "Each runs what a caller sends.")
    return folder


def _minified(seed):
    """Return 36 KB on one line, and the columns of its results. Another build names its variables otherwise."""
    rng, text, columns = random.Random(seed), "", []
    for number in range(300):
        a, b, c = rng.sample("abcdefghijklmnopqrstuvwxyz", 3)
        text += f"function f{number}({a},{b}){{var {c}={a}.items{number}||[];if(!{b})return {c}.length+{number};return "
        columns.append((len(text) + 1, len(text := f"{text}eval({c}[{b}.key{number}]+{a}.tail)") + 1))
        text += f"||{a}.fallback({c})}}"
    return text + "\n", columns


def rebuilt_bundle(folder):
    """Return a ledger after one scan of a minified file, and the same after the file was rebuilt and scanned."""
    before, after = folder / "before", folder / "after"
    if not folder.exists():
        for seed in (1, 2):
            text, columns = _minified(seed)
            _write(after, {"app.min.js": text})
            ledger = Ledger(after) if before.exists() else _start(after, {})
            _scan(ledger, [("app.min.js", 1, *span) for span in columns])
            if not before.exists():
                shutil.copytree(after, before)
    return before, after
