"""The lists that version 2 adds to those of version 1. `schemas/words-2.json` publishes them."""

# Each opens a model's thinking, which lasts until the mark beside it.
THINKING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<scratchpad>": "</scratchpad>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
}

# More words that name no limit.
PLACEHOLDERS = """
anything else really truly today presently apparent evident obvious noteworthy meaningful important material worth
good fine great unresolved outstanding reservation reservations
unanswered disclose highlight
alles gut klar bisher derzeit weiteren weitere tout bien va actuellement todo claro ahora tudo bem tutto bene
все хорошо пока
"""

# Phrases that name no limit, although one of their words can be part of one.
IDIOMS = [
    "at present", "for the present", "for the time being", "to date", "as yet", "as of now", "right now", "offhand",
    "comes to mind", "come to mind", "springs to mind", "spring to mind", "stands out", "stand out",
    "to speak of", "worth mentioning", "worth noting", "of substance", "of consequence", "of interest",
    "to my knowledge", "to the best of my knowledge", "could find", "can find", "could see", "can tell",
    "could think of", "looks good", "looks fine", "seems fine", "in order", "no problem", "no problems",
    "left blank", "intentionally", "self evident", "self explanatory", "speaks for itself", "accounted for",
    "beyond doubt", "open ended", "loose ends", "to verify", "to check", "to confirm", "to prove",
    "pour le moment", "por el momento", "al momento", "im moment",
]  # fmt: skip

# "Everything was verified" names no limit, but "Nothing was verified" does.
CHECKED = """
verified checked confirmed tested proven proved demonstrated validated understood thoroughly completely covered clear
certain settled done
"""
NEGATIONS = "not no none nothing never cannot neither nor without t"

# After "None", an entry names a limit if it turns, or if it denies some act of checking.
TURNS = """
apart aside except excepting besides barring unless although though however but whether assuming assume assumes
assumed depends depending untested unverified unchecked unconfirmed unproven unread unmeasured unclear unsure uncertain
"""
TURN_PHRASES = [
    "other than", "save for", "save that", "beyond the fact", "beyond that", "remains open", "remain open",
    "only read", "reading only", "analysis only", "inspection only", "out of scope",
]  # fmt: skip
CHECKING = """
run ran execute executed test tested tests check checked verify verified confirm confirmed read examine examined
inspect inspected review reviewed reproduce reproduced trace traced measure measured know known tell see seen look
looked try tried prove proven proved establish established determine determined rule ruled observe observed sure
certain access shown build built compile compiled follow followed investigate investigated assess assessed running
testing reading checking
"""

# What a prompt or a schema says that a field should hold, which is not a value for it.
TEMPLATE = [
    "condition", "why it matters", "evidence", "confidence basis", "not established", "string", "text", "placeholder",
    "a short name for what you found", "a short name for what was found", "short name",
    "what follows from the condition",
    "one or more strings each something that you observed", "something that you observed", "what was observed",
    "your reasons as a sentence", "your reasons", "reasons as a sentence",
    "your reasons as a sentence a number a rating or a single word is rejected",
    "reasons as a sentence not a number or a rating",
    "one or more strings each something that this finding leaves open", "something that this finding leaves open",
    "what the finding leaves open", "what the finding leaves open no placeholders",
    "lorem ipsum dolor sit amet",
]  # fmt: skip
