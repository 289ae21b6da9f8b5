"""The long fixed texts and lists, by the names that the specification gives them."""

import re

from ledger.core.format import masks, receipt
from ledger.core.format.base import sha256
from ledger.core.protocols import challenge_wording, evidence, prompt, versions
from ledger.core.protocols.challenge import material
from ledger.core.protocols.decoders import claude, codex, gemini, sarif, trueforge
from ledger.core.protocols.rules import extra
from ledger.core.protocols.trials import junit, observers, paths, plan, relay, results, retest
from ledger.core.protocols.trials.tasks import Task
from ledger.core.verify.bundles import readme

_NAMED = {
    "prompt": (
        prompt,
        "TASK SEARCH CONDITIONS STATUSES CASES MASKED INLINE CRLF CUT WORKSPACE ALL_LISTED SOME_LISTED PART CHANGE "
        "ANSWER LENIENT STRICT EXTRA OPTIONAL EVIDENCE FILL_IN CORRECTION",
    ),
    "challenge": (challenge_wording, "TASK CLAIM REST ANSWER"),
    "readme": (
        readme,
        "EVIDENCE RESULTS BY_TESTS WHOSE ADVICE REPLAY GAPS CHECK ANSWER "
        "NO_TRIAL UNGUARDED PARTIAL EDITS_TEST UNBOXED ATTEMPTS REJECTED HIDDEN",
    ),
    "receipt": (receipt, "REFUSALS"),
    "masks": (masks, "PLACEHOLDER"),
    "claude": (claude, "READERS SEEN NUMBERED"),
    "gemini": (gemini, "SEEN"),
    "sarif": (sarif, "ADVISORY LOCK_FILE NO_QUOTE NO_REASONS NO_LIMITS NO_CONSEQUENCE WHOLE_FILE"),
    "codex": (codex, "NOT_ARGUMENTS"),
    "trueforge": (trueforge, "IDLE_IF_EMPTY EXPECTED"),
    "relay": (relay, "COMMAND EVENTS"),
    "extra": (extra, "KEYWORDS"),
    "plan": (plan, "SABOTAGE"),
    "paths": (paths, "TESTS"),
    "results": (results, "NOT_COLLECTED"),
    "retest": (retest, "SCRIPTS"),
    "junit": (junit, "WORST_FIRST"),
}


def _plain(value):
    if isinstance(value, re.Pattern):
        return "(?i)" * bool(value.flags & re.IGNORECASE) + value.pattern
    if isinstance(value, tuple | set | frozenset):
        return [*map(_plain, value if isinstance(value, tuple) else sorted(value))]
    return value.decode() if isinstance(value, bytes) else value


def _template(text):
    """Spell the fields of `str.format` as the specification does. A text with no field is not formatted."""
    names = re.findall(r"\{([a-z_]+)\}", text)
    return text.format_map({name: f"«{name}»" for name in names}) if names else text


def collect():
    found = {}
    for prefix, (module, names) in _NAMED.items():
        for name in names.split():
            value = _plain(getattr(module, name, None) or getattr(module, f"_{name}"))
            found[f"{prefix}.{name}"] = (
                _template(value) if prefix in ("prompt", "challenge") or name == "ATTEMPTS" else value
            )
    watchers = observers.observed(Task("any", ["true"], 1.0, {})).overlay
    return found | {
        "readme.PROBE": evidence.CONTRADICTED,
        "gemini.CAUSES": {start: it.code for start, it in gemini._CAUSES.items()},
        "material.FIELDS": material._FIELDS.split(),
        "trueforge.SPEC": trueforge.minimal_spec("«model»", response_format={"type": "json_schema"}),
        "relay.RUNNERS": {str(version): relay.runner(version) for version in versions.TRIALS},
        "observers.FILES": {path: sha256(file.data) for path, file in watchers.items() if file.data},
    }
