"""A rule-based agent, and not a model: agent.py RULE[,RULE...] [--tidy-quotes] [--every-file]

It parses the Python files in LEDGER_CORPUS_DIR, and files what a rule matches under the known condition of the same
name in its prompt. It has the faults of a real agent. The rule `guards` sees a test for emptiness without asking what
follows it, and tests for an exception that nobody promised. `--tidy-quotes` reflows what it quotes, and `--every-file`
takes any file for Python.
"""

import ast
import json
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Match = dict[str, Any]
RAISES = 'try:\n    {call}\nexcept ValueError:\n    pass\nelse:\n    raise SystemExit("Nothing was raised.")\n'


def handlers(tree: ast.AST, source: str, module: str) -> Iterator[Match]:
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler) and [type(step) for step in node.body] in ([ast.Pass], [ast.Continue]):
            quote, body = _text(source, node), _text(source, node.body[0])
            yield {
                "condition": "swallowed error",
                "exact_bytes": quote,
                "why_it_matters": "The caller gets a result that looks whole, although a part of the work failed.",
                "evidence": [f"The handler on line {node.lineno} holds only `{body}`."],
                "repair": {"before_exact": quote, "after_exact": quote.removesuffix(body) + "raise"},
            }


def guards(tree: ast.AST, source: str, module: str) -> Iterator[Match]:
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and isinstance(guard := node.test, ast.UnaryOp) and isinstance(guard.op, ast.Not):
            quote, name, body = _text(source, node), _text(source, guard.operand), _text(source, node.body[0])
            test = f"import {module}\n\n{RAISES.format(call=f'{module}.main([])')}"
            yield {
                "condition": "empty input passes",
                "exact_bytes": quote,
                "why_it_matters": f"An empty `{name}` may be taken for success.",
                "evidence": [f"Line {node.lineno} treats an empty `{name}` as a case of its own."],
                "repair": {"before_exact": quote, "after_exact": quote.replace(body, f"raise ValueError({name!r})")},
                "reproducer": {"command": "python3 empty.py", "files": [{"path": "empty.py", "text": test}]},
            }


def evals(tree: ast.AST, source: str, module: str) -> Iterator[Match]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "eval":
            yield {
                "condition": "text run as code",
                "exact_bytes": _text(source, node),
                "why_it_matters": "Whoever supplies the text decides what the program does.",
                "evidence": [f"Line {node.lineno} calls `eval`."],
                "repair": None,
            }


RULES = {"handlers": handlers, "guards": guards, "evals": evals}


def _text(source: str, node: ast.AST) -> str:
    return ast.get_source_segment(source, node) or ""


def known_conditions(prompt: str) -> dict[str, str]:
    lines = prompt.partition("\n# Corpus\n")[0].split("\n")
    return {item["name"]: item["id"] for item in (json.loads(line) for line in lines if line.startswith('{"id"'))}


def main(rules: str, *flags: str) -> None:
    known, corpus = known_conditions(sys.stdin.buffer.read().decode()), Path(os.environ["LEDGER_CORPUS_DIR"])
    Path(os.environ["LEDGER_SESSION_FILE"]).write_text(f"rule-based-not-a-model-{uuid.uuid4().hex[:12]}\n")
    findings = []
    for file in sorted(filter(Path.is_file, corpus.rglob("*" if "--every-file" in flags else "*.py"))):
        path, source = file.relative_to(corpus).as_posix(), file.read_bytes().decode()
        tree = ast.parse(source, path)
        for match in (match for rule in rules.split(",") for match in RULES[rule](tree, source, file.stem)):
            if "--tidy-quotes" in flags:
                match.update(exact_bytes=" ".join(match["exact_bytes"].split()), repair=None)
            reference = known.get(match["condition"])
            findings.append(
                match
                | {
                    "path": path,
                    "novelty": "CONFIRMS_KNOWN" if reference else "NEW",
                    "known_condition_id": reference,
                    "confidence_basis": "A fixed rule matched the syntax tree. No model read this code.",
                    "not_established": ["What the code does when it runs: the rule only looks at its shape."],
                }
            )
    print(json.dumps({"schema": "judgment_response/v1", "findings": findings}, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
