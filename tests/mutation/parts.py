"""The parts of `ledger/core`, the tests that hunt the mutants of each, and its list of explained survivors."""

from pathlib import Path

from tests.mutation import mutants

ROOT = Path(__file__).resolve().parents[2]
CORE = ROOT / "ledger/core"
LISTS = ROOT / "tests/mutation/equivalents"

# A part is a folder of the core. The modules that lie in no folder are one more.
LOOSE = "loose"
VECTORS = "tests/core/verify/bundles/test_vectors.py"
LEDGERS = ["tests/core/verify", f"{VECTORS}::test_a_bundle"]
TESTS = {
    "verifier": LEDGERS,
    "bundles": ["tests/core/verify/bundles", "tests/bundles/test_bundle.py"],
    "sigsum": ["tests/core/format/sigsum"],
    "format": [
        "tests/core/format",
        "tests/core/protocols/rules/test_version_2.py::test_extra_required",
        "tests/render/exports/test_context.py",
        "tests/store/keys/test_key_kinds.py",
        *LEDGERS,
    ],
    LOOSE: [
        *(f"tests/core/test_{name}.py" for name in ("interval", "study_leaves", "success")),
        "tests/core/protocols/decoders/test_sarif.py",
        *LEDGERS,
    ],
    "rules": ["tests/core/protocols/rules", f"{VECTORS}::test_an_answer"],
    "trials": [
        "tests/core/protocols/trials",
        "tests/sandboxes/test_relay.py",
        "tests/core/verify/test_trial_checks.py",
    ],
    "decoders": ["tests/core/protocols/decoders"],
    "gaps": ["tests/core/protocols/rules/test_released.py"],
}
# These two only word the messages.
LEFT_OUT = ("rules/hints.py", "rules/wording.py")


def part_of(module):
    return module.partition("/")[0] if "/" in module else LOOSE


def modules(part):
    """List the modules to mutate, as paths below `ledger/core`."""
    paths = sorted(path.relative_to(CORE).as_posix() for path in CORE.rglob("*.py"))
    return [path for path in paths if part_of(path) == part and path not in LEFT_OUT]


def explained(part):
    """Read whole names of mutants. Each group follows a comment that gives its reason."""
    path = LISTS / f"{part}.txt"
    lines = path.read_text().splitlines() if path.exists() else []
    return [line for line in lines if line and not line.startswith("#")]


def names(module):
    found = []
    mutants.rewrite(module, (CORE / module).read_text(), found)
    return [mutant.name for mutant in found]
