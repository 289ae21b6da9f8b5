"""What an agent is asked and what it must answer: the prompt and the answer's rules."""

from ledger.core.format.answer import answer_schema
from ledger.core.rules.judgment import Judgment
from ledger.core.rules.lineage import check_lineage, check_sites
from ledger.core.rules.v2.correction import build as build_correction
from ledger.core.rules.versions import (
    PROMPT_BUILDER,
    RULES,
    build_prompt,
    check_framing,
    check_settings,
    judge,
    schema_of,
    supports,
)

__all__ = [
    "PROMPT_BUILDER",
    "RULES",
    "Judgment",
    "answer_schema",
    "build_correction",
    "build_prompt",
    "check_framing",
    "check_lineage",
    "check_settings",
    "check_sites",
    "judge",
    "schema_of",
    "supports",
]
