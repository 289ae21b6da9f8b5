"""Hold the cases of a real project to git's own diff: follow.py CLONE LAST_COMMIT COUNT -- SCANNER...

It scans the Python files of COUNT consecutive commits with `ledger scan --agent sarif`, in a copy of the clone. A
finding whose line git calls unchanged must keep its case, and no two findings of one run may share a case.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

from tests.cases.worlds import unchanged_lines
from tests.project import Project

DRAFT = 'corpus = "."\ninclude = ["*.py"]\npresentation = "workspace"\n'


def ledger(project, *args):
    reply = project.installed(args[0], "--json", *args[1:])
    if reply.status:
        raise SystemExit(f"ledger {args[0]} exited {reply.status}: {reply.err}{reply.out[:2000]}")
    return reply.json


def scan(project, commit, scanner):
    """Return the run's findings by file, line, rule and number among those that share all three."""
    project.git("checkout", "-q", commit)
    done, found, seen = ledger(project, "scan", "../scanner.toml", "--agent", "sarif", "--", *scanner), {}, Counter()
    for finding in done["receipt"]["findings"]:
        claim = finding["claim"]
        key = finding["path"], finding["line"] + claim["exact_bytes"].count("\n", 0, claim["region"][0]), claim["rule"]
        seen[key] += 1
        found[(*key, seen[key])] = done["run"], finding["id"]
    return found


def unchanged(project, old, new, paths):
    """Map each path and line to what they became, following renames."""
    renamed = (row.split("\t") for row in project.git("diff", "-M", "--name-status", old, new).splitlines())
    changed = {row[1]: row[-1] for row in renamed if row[0][0] in "MR"}
    deleted = set(project.git("diff", "-M", "--name-only", "--diff-filter=D", old, new).splitlines())
    for path, line in paths:
        if path not in changed and path not in deleted:
            yield (path, line), (path, line)
    for path in changed.keys() & {path for path, _ in paths}:
        diff = project.git("diff", "-U1000000", f"{old}:{path}", f"{new}:{changed[path]}")
        kept = unchanged_lines(diff) if "\n@@" in diff else {line: line for own, line in paths if own == path}
        yield from (((path, before), (changed[path], after)) for before, after in kept.items())


def main(clone, last, count, scanner):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_CONFIG_HOME=f"{folder}/config", XDG_CACHE_HOME=f"{folder}/cache")
        subprocess.run(["git", "clone", "-q", "--no-checkout", clone, f"{folder}/code"], check=True)
        Path(folder, "scanner.toml").write_text(DRAFT)
        project = Project(Path(folder, "code"))
        commits = project.git("rev-list", "--first-parent", "--reverse", f"-{count}", last).split()
        project.git("checkout", "-q", commits[0])
        ledger(project, "init", "--branch", "ledger")
        runs = [scan(project, commit, scanner) for commit in commits]
        cases = ledger(project, "findings", "--all")["cases"]
        case_of = {(it["run"], it["finding"]): case["id"] for case in cases for it in case["occurrences"]}
        counts = Counter(commits=len(commits), findings=len(case_of), cases=len(cases), new_case=0, other_case=0)
        counts["shared_in_a_run"] = sum(len(run) - len({case_of[id] for id in run.values()}) for run in runs)
        known = set()
        for (old, before), (new, after) in pairwise(zip(commits, runs, strict=True)):
            known |= {case_of[id] for id in before.values()}
            lines, compared = dict(unchanged(project, old, new, {key[:2] for key in before})), set()
            for (path, line, *rule), id in before.items():
                if (path, line) in lines and (again := after.get((*lines[path, line], *rule))):
                    compared.add(again)
                    if case_of[again] != case_of[id]:
                        counts["other_case" if case_of[again] in known else "new_case"] += 1
                        print(f"{new[:12]} {path}:{line} {rule[0]} left its case", file=sys.stderr)
            rest = [case_of[id] in known for id in after.values() if id not in compared]
            counts.update(on_unchanged_lines=len(compared), others_followed=sum(rest), others_new=rest.count(False))
        print(
            json.dumps(
                dict(counts)
                | dict(Counter(case["status"] for case in cases))
                | {"verify": ledger(project, "verify")["result"]}
            )
        )
        return bool(counts["new_case"] or counts["shared_in_a_run"])


if __name__ == "__main__":
    if len(sys.argv) < 6 or sys.argv[4] != "--":
        raise SystemExit(__doc__)
    raise SystemExit(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[5:]))
