"""Narrowing and counting cases."""

import json

from tests.project import answer, finding


def test_filters_groups_and_rows(project):
    def result(rule, line):
        place = {"physicalLocation": {"artifactLocation": {"uri": "till.py"}, "region": {"startLine": line}}}
        return {"ruleId": rule, "level": "error", "message": {"text": f"It is {rule}."}, "locations": [place]}

    def listed(*flags):
        return [case["line"] for case in project.ok("findings", *flags)["cases"]]

    results = [result("A1", 2), result("A1", 3), result("B2", 8)]
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": results}]}
    project.run(json.dumps(log), "--agent", "sarif")
    project.run(answer(finding(severity="medium")))
    assert listed()[0] == 6, "a scanner's error is no stated severity, and buries nothing"
    assert (sorted(listed("--rule", "A1")), len(listed("--tool", "lint"))) == ([2, 3], 3)
    assert listed("--evidence", "reproduced") == listed("--since", "2999-01-01") == []
    counted = {it["name"]: it["cases"] for it in project.ok("findings", "--by", "rule", "--tool", "lint")["groups"]}
    assert counted == {"A1": 2, "B2": 1}
    project.ok("triage", "--rule", "A1", "--as", "dismissed", "--because", "It is our style.")
    (lint,) = [it for it in project.ok("findings", "--by", "agent")["groups"] if it["name"] == "lint"]
    assert (lint["cases"], lint["dismissed"], lint["runs"]) == (1, 2, 1)
    assert project.cli("export", "--format", "jsonl").out.count("It is our style.") == 2
    (run,) = json.loads(project.cli("export", "--format", "sarif").out)["runs"]
    assert "B2" in {it["ruleId"].split("/")[-1] for it in run["results"]}
