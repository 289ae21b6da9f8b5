"""What these decoders add to a receipt's `not_established`. The texts may be improved; the conditions may not."""

from typing import Final

TEXT: Final[dict[str, str]] = {
    "system_prompt": "What else the model was told. Its runtime's own instructions may hold withheld words.",
    "local_instructions": "What the operator's settings and instruction files told the model. The run allowed them.",
    "operator_command": "That the model got the frozen prompt and nothing else. The operator changed the command.",
    "whole_prompt": "That the model saw the whole prompt. The server counted few tokens in it, or gave no count.",
    "scanner_scope": "Which files the scanner examined, and by which rules. It was not given the prompt.",
    "scanner_errors": "Anything about what the scanner could not examine. Its log reports errors.",
    "scanner_suppressed": "Anything about the results that the log marks as suppressed. They are not findings.",
    "scanner_folder": "That the scanner read the frozen files. Its log names them in another folder than the copy.",
}
