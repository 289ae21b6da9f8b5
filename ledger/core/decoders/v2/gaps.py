"""What these decoders add to a receipt's `not_established`. The texts may be improved; the conditions may not."""

from typing import Final

TEXT: Final[dict[str, str]] = {
    "system_prompt": "What else the model was told. Its runtime's own instructions may hold withheld words.",
    "local_instructions": "What the operator's settings and instruction files told the model. The run allowed them.",
    "operator_command": "That the model got the frozen prompt and nothing else. The operator changed the command.",
    "whole_prompt": "That the model saw the whole prompt. The server counted few tokens in it, or gave no count.",
}
