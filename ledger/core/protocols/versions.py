"""Every version of every protocol, as a row of named switches.

Each protocol has one implementation, which reads its row. The invariants:

- A released row never changes, faults and all, since `verify` recomputes old receipts with it. The vectors in
  `tests/core/protocols/vectors/` and the released ledgers hold it to that. Only messages may be improved.
- A switch is off unless a row turns it on, so adding one changes no older row.
- The protocols are versioned apart, and a record names each version that it used.
- Whatever is recorded anew takes the newest row.
"""

from typing import Final, NamedTuple, TypeVar

from ledger.core.errors import UsageError

T = TypeVar("T")


class Rules(NamedTuple):
    """What an answer must be. A prior names the version as `rules`."""

    all_thinking_marks: bool = False  # and not only <think> and <thinking>
    handed_out_paths: bool = False  # an absolute path into the run's copy of the corpus is taken
    optional_fields: bool = False  # severity, related, reproducer, a scanner's fields, and `extra_required`
    refuses_echoes: bool = False  # a field may not repeat the template
    reads_limits_closely: bool = False  # idioms name no limit, and "None, but ..." does
    expectation: bool = False  # `expected` quotes the source of the expectation


class Prompt(NamedTuple):
    """What an agent is told. A prior names the version as `prompt_builder`."""

    shows_decisions: bool = False  # a condition's status, with its reason and sites
    marks_crlf: bool = False
    shows_change: bool = False  # a pull request's diff
    optional_fields: bool = False
    checks_unused_text: bool = False  # withheld words are sought in all that the builder might say
    asks_for_evidence: bool = False  # unintended behaviour, with its source, a repair and a reproducer
    shows_cases: bool = False  # the known cases, and what a masked credential looks like


class Decoder(NamedTuple):
    """How a runtime's output is read. A start names the version as `agent.decoder`."""

    reads_sarif: bool = False
    audits_instructions: bool = False  # `local_instructions`, and gaps for what else a program tells the model
    names_causes: bool = False  # a refusal, a cut answer or an overflow gets its own code
    claude_real_turns: bool = False  # the program's own error message is no turn
    claude_needs_reader: bool = False  # a workspace run fails if the model was offered no tool that reads
    codex_untraced: bool = False  # some of its tools leave no event
    gemini_topic_tool: bool = False  # `update_topic` cannot be switched off
    gemini_counts_thoughts: bool = False
    checks_prompt_tokens: bool = False  # a server's count shows that it cut the prompt
    derives_results: bool = False  # every result of a scanner is a finding, quoted or not, and only its log is kept
    lists_reads: bool = False  # the lines that the trace shows being read
    knows_gateways: bool = False  # a server's cost, its filter, its overflow, and a prompt that it cut by half


class TrialProtocol(NamedTuple):
    """What a trial runs, and what its exits mean. A start names the version as `trial.rules`."""

    whole_project: bool = False  # support files, `cwd`, `env`, `setup`, and test files whose edits are held back
    reads_output: bool = False  # outputs and JUnit reports are evidence, and decide
    rounds: int = 1  # how often the deciding command runs on the original and on the repair
    guards_reproducer: bool = False  # it may come from the answer, and may only add files or replace tests
    hunk_per_edit: bool = False  # and not one hunk from the first line that differs to the last
    set_up_first: bool = False  # a control that fails makes any trial inconclusive
    notes_sabotage: bool = False  # the report has `sabotage_passes`
    retests: bool = False
    examines: bool = False  # the reproducer and the repair are on trial too, and only the steps that matter are run
    relay: int = 1  # the version of the program that a TrueForge sandbox is sent


class Gaps(NamedTuple):
    """What a run's receipt leaves unestablished. A start names the version as `gaps`."""

    optional_fields: bool = False  # a severity, a reproducer and related edits are the agent's word
    circumstances: bool = False  # a directed run, a correction, and what the decoder adds
    key_exposure: bool = False
    results_together: bool = False  # what holds of each of a scanner's results is said once


class Oldest(NamedTuple):
    decoder: int
    trial: int
    gaps: int


RULES: Final = {1: Rules()}
RULES[2] = RULES[1]._replace(
    all_thinking_marks=True, handed_out_paths=True, optional_fields=True, refuses_echoes=True, reads_limits_closely=True
)
RULES[3] = RULES[2]._replace(expectation=True)

PROMPTS: Final = {1: Prompt()}
PROMPTS[2] = PROMPTS[1]._replace(
    shows_decisions=True, marks_crlf=True, shows_change=True, optional_fields=True, checks_unused_text=True
)
PROMPTS[3] = PROMPTS[2]._replace(asks_for_evidence=True, shows_cases=True)

DECODERS: Final = {1: Decoder()}
DECODERS[2] = DECODERS[1]._replace(
    reads_sarif=True,
    audits_instructions=True,
    names_causes=True,
    claude_real_turns=True,
    claude_needs_reader=True,
    codex_untraced=True,
    gemini_topic_tool=True,
    gemini_counts_thoughts=True,
    checks_prompt_tokens=True,
)
DECODERS[3] = DECODERS[2]._replace(derives_results=True, lists_reads=True, knows_gateways=True)

TRIALS: Final = {1: TrialProtocol()}
TRIALS[2] = TRIALS[1]._replace(
    whole_project=True,
    reads_output=True,
    rounds=2,
    guards_reproducer=True,
    hunk_per_edit=True,
    set_up_first=True,
    notes_sabotage=True,
    retests=True,
    relay=2,
)

TRIALS[3] = TRIALS[2]._replace(examines=True, relay=3)

GAPS: Final = {1: Gaps()}
GAPS[2] = GAPS[1]._replace(optional_fields=True, circumstances=True)
GAPS[3] = GAPS[2]._replace(key_exposure=True, results_together=True)

# The prompt and the rules of a challenge, which a start names as `challenge.version`.
CHALLENGES: Final = (1,)

NEWEST_RULES: Final = max(RULES)
NEWEST_PROMPT: Final = max(PROMPTS)
NEWEST_DECODER: Final = max(DECODERS)
NEWEST_TRIAL: Final = max(TRIALS)
NEWEST_GAPS: Final = max(GAPS)

# What the release that brought a format recorded. A start of that format names nothing older.
OLDEST_IN_FORMAT: Final = {3: Oldest(decoder=3, trial=3, gaps=3)}


def supports(rules: int, prompt_builder: int) -> bool:
    return rules in RULES and prompt_builder in PROMPTS


def row(table: dict[int, T], version: int) -> T:
    if version not in table:
        message = f"This prior needs version {version} of the rules or the prompt, which this release lacks."
        raise UsageError("prior.unsupported", f"{message} Upgrade evidence-ledger.")
    return table[version]
