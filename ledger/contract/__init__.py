"""What an agent is asked and what it must answer: drafts, the prompt and the rules. Nothing here does I/O."""

from ledger.contract.draft import Draft, read_draft
from ledger.contract.judgment import Judgment
from ledger.contract.lineage import check_lineage, check_sites
from ledger.contract.source import SourceFiles, read_source_manifest
from ledger.contract.versions import PROMPT_BUILDER, RULES, build_prompt, check_framing, judge, supports
from ledger.format.answer import answer_schema

__all__ = [
    "PROMPT_BUILDER",
    "RULES",
    "Draft",
    "Judgment",
    "SourceFiles",
    "answer_schema",
    "build_prompt",
    "check_framing",
    "check_lineage",
    "check_sites",
    "judge",
    "read_draft",
    "read_source_manifest",
    "supports",
]
