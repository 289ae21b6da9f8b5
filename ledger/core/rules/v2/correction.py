"""The prompt of a correction: the frozen prompt, then the rejected answer and what was wrong with it."""

import hashlib
from typing import Final

from ledger.core.format.prior import Settings
from ledger.core.format.receipt import Violation
from ledger.core.rules.v1.prompt import _json
from ledger.core.rules.v2.prompt import CORRECTION, _tag, withheld

ANSWER_CHARACTERS: Final = 128 * 1024
VIOLATIONS: Final = 100


def build(prompt: bytes, answer: bytes, violations: list[Violation], settings: Settings) -> bytes:
    text = answer.decode("utf-8", "replace")
    shown = text[:ANSWER_CHARACTERS]
    lines = [_json(_told(violation, settings)) + "\n" for violation in violations[:VIOLATIONS]]
    tag = _tag(hashlib.sha256(answer).hexdigest(), [prompt, shown.encode()]).decode()
    cut = ", and is cut short here" if shown != text else ""
    return prompt + CORRECTION.format(tag=tag, cut=cut, answer=shown, violations="".join(lines)).encode()


def _told(violation: Violation, settings: Settings) -> dict[str, str]:
    """A blind run stays blind: a message that holds a withheld word is left out."""
    message = None if withheld(settings, violation.message) else violation.message
    fields = {"finding": violation.finding, "field": violation.field, "code": violation.code, "message": message}
    return {name: value for name, value in fields.items() if value}
