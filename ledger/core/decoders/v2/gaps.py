"""What these decoders add to a receipt's `not_established`. The texts may be improved; the conditions may not."""

from typing import Final

TEXT: Final[dict[str, str]] = {}
