"""What each code of `not_established` means.

The texts may be improved. Views show these in place of the recorded ones, which nothing checks.
"""

from typing import Final

from ledger.core import decoders

TEXT: Final = {
    "classification": "That the finding is filed correctly: new, or an instance of the condition that it cites.",
    "consequence": "That the quoted code does what the finding says, or that it matters.",
    "repair_works": "That the proposed repair works. The rules do not run it.",
    "rejected_claims": "Whether what was rejected is true or false. It broke a rule of form.",
    "absence_of_faults": "That the code is free of faults. The agent only reported none.",
    "no_result": "Anything about the code. The run gave no usable answer.",
    "attested_failure": "That the run ended as recorded. Only the signer attests to it.",
    "completeness": "That the agent found all there is to find.",
    "not_covered": "Anything about the files that the manifest lists as not covered.",
    "files_read": "That the agent read the files. It was given a list of them.",
    "prior_superseded": "That a finding is new against the newest prior. This run used a superseded one.",
    "source_manifest": "That the corpus is the one whose manifest the draft names. That manifest was not given.",
    "tool_use": "Which tools the agent used, if any. Its runtime gave no trace of them.",
    "session": "Which session this was. No session id was given.",
    "agent_identity": "That the answer came from the agent or model named.",
    "no_unrecorded_runs": "That there were no other runs, such as a rehearsal, outside the ledger.",
    "independent_time": "When the run took place. Dates are the signer's own claim.",
    "not_recorded": "Anything to a third party. This check was neither signed nor recorded.",
    # Version 2.
    "severity": "That the finding is as severe as it says. That is the agent's word.",
    "reproducer": "That the reproducer shows what the finding says. The rules do not run it.",
    "first_try": "That the agent would answer so at once. It was shown its rejected answer and the violations.",
    "blind_run": "That the agent would report this unprompted. The run was not blind: its prior directs it.",
    **decoders.GAP_TEXT,
}
