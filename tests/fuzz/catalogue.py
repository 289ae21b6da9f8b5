"""The targets by name, and the inputs that once failed them."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

_MODULES = {
    "answers": ["answers"],
    "rules_2": ["answers_2", "sarif"],
    "drafts": ["drafts", "manifests"],
    "keys": ["signatures", "key_lists", "private_keys"],
    "tokens": ["tokens"],
    "ledgers": ["records", "ledgers"],
    "streams": ["claude", "codex", "gemini", "openai", "trueforge", "decoders_2", "relay"],
    "masking": ["masking", "environments", "credentials"],
    "bundles": ["archives", "archive_fields", "indexes", "folders"],
    "protocols": ["challenges", "reads", "results", "parts"],
    "reports": ["junit"],
}
NAMES = {name: module for module, names in _MODULES.items() for name in names}
REGRESSIONS = Path(__file__).with_name("regressions")


@dataclass(frozen=True)
class Target:
    """An input's first byte picks one of `modes`, counting from "0", and the rest is the payload.

    `check(mode, payload)` raises if a promise is broken, and otherwise names what became of the input. `seeds()` gives
    (mode number, payload) pairs, which must reach every name in `reaches`. The mutator takes its words from the
    strings in `sources`, which are patterns below `ledger/`. Add modes at the end: saved inputs hold their numbers.
    """

    check: Callable
    seeds: Callable
    modes: list
    reaches: set
    sources: list
    shape: str = "json"

    def inputs(self):
        return [bytes([ord("0") + mode]) + (it.encode() if isinstance(it, str) else it) for mode, it in self.seeds()]

    def run(self, data):
        return self.check(self.modes[((data or b"0")[0] - ord("0")) % len(self.modes)], data[1:])


def load(name):
    return import_module(f"tests.fuzz.targets.{NAMES[name]}").TARGETS[name]


def regressions(name):
    return {path.name: path.read_bytes() for path in sorted(REGRESSIONS.glob(f"{name}/*"))}
