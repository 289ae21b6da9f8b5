"""What programs may depend on, as a set of lines. `python -m tests.release.surface` prints what is not pinned yet."""

import ast
import dataclasses
import inspect
import json
import re
from functools import cache
from pathlib import Path

import typer

import ledger
from ledger import wording
from ledger.cli import app
from ledger.core.format import receipt
from ledger.core.format.trial import TRIAL_EXIT
from tests.project import ROOT

PINNED = Path(__file__).with_name("surface.json")

# Strings that are shaped like codes: file names, modules, git's settings and runtimes' own events.
_NOT_CODES = re.compile(
    r".*\.(json|txt|py|html|css|js|lock|ini|cfg|tsr|patch|tail|toml|zip|md|bin|cjs|mod|conf|config|xml)"
    r"|(item|model|thread|tool|turn|user|commit|config|core|remote)\..*"
    r"|repair\.(before|after)_.*|sandbox\.created|submit\.key|ledger\.(api|options|progress)"
)
# Codes that the source builds from parts.
_PARTS = ("syntax", "encoding", "empty", "too_large", "unknown_key")
_BUILT = {"runtime.config_changed", *(f"{kind}.{part}" for kind in ("draft", "manifest", "plan") for part in _PARTS)}


@cache
def source_codes():
    strings = {
        node.value
        for path in (ROOT / "ledger").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    return _BUILT | {
        text for text in strings if re.fullmatch(r"[a-z]+\.[a-z_]+", text) and not _NOT_CODES.fullmatch(text)
    }


def _parameters(name, function):
    """A parameter's line fixes its position and its default. Another that must be given would break callers too."""
    parameters = [item for item in inspect.signature(function).parameters.values() if item.name != "self"]
    yield f"{name} needs {', '.join(item.name for item in parameters if item.default is item.empty) or 'nothing'}"
    for at, item in enumerate(parameters):
        position = f" at {at}" if item.kind is item.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({item.name}{'' if item.default is item.empty else f'={item.default!r}'}){position}"


def python():
    for name in ledger.__all__:
        value = getattr(ledger, name)
        yield name
        if inspect.isfunction(value):
            yield from _parameters(name, value)
        elif dataclasses.is_dataclass(value):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(value))
        elif hasattr(value, "model_fields"):
            yield from (f"{name}.{field}" for field in value.model_fields)
        own = [base for base in getattr(value, "__mro__", ()) if base is value]
        for member in (member for base in own for member in vars(base)):
            if not member.startswith(("_", "model_")) and member != "concealed_fields":  # the sealing's own hook
                yield f"{name}.{member}"
                if inspect.isroutine(getattr(value, member)):
                    yield from _parameters(f"{name}.{member}", getattr(value, member))


def commands(command=None, name="ledger"):
    command = command or typer.main.get_command(app.build())
    arguments = [item for item in command.params if item.param_type_name == "argument"]
    yield f"{name} needs {sum(item.required for item in command.params)}"
    yield from (f"{name} argument {at}" for at in range(1, len(arguments) + 1))
    yield from (f"{name} {flag}" for item in command.params if item not in arguments for flag in item.opts)
    for word, below in getattr(command, "commands", {}).items():
        yield from commands(below, f"{name} {word}")


def fields(value, path):
    """Yield the path of every key in a JSON document, but for keys that are data."""
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith((".claim", ".extra")):
        for key, item in value.items():
            if not re.search(r"[0-9a-f]{10}", key):
                yield f"{path}.{key}"
                yield from fields(item, f"{path}.{key}")


@cache
def static():
    tables = {"run": receipt.OUTCOME_EXIT, "verify": receipt.RESULT_EXIT, "trial": TRIAL_EXIT}
    return {
        "python": set(python()),
        "commands": set(commands()),
        "codes": source_codes() | wording.GAPS.keys() | wording.GAP_TEXT.keys(),
        "exits": {f"{name} {word} {status}" for name, table in tables.items() for word, status in table.items()},
    }


def pinned():
    return {section: set(lines) for section, lines in json.loads(PINNED.read_text()).items()}


if __name__ == "__main__":
    print(json.dumps({key: sorted(lines - pinned().get(key, set())) for key, lines in static().items()}, indent=2))
