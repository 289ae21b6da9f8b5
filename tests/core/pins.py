"""What the pins of released versions share. If a pin fails, the code is wrong, and not the hash.

Each hash covers what `verify` compares, and no message, over inputs that are made the same way on every Python.
"""

import json
import random

from ledger.core.format.base import sha256


def digest(rows):
    return sha256("\n".join(json.dumps(row) for row in rows).encode())


def picker(seed):
    """Return a function that picks one item of a sequence."""
    draw = random.Random(seed).random  # the one method whose sequence Python promises to keep
    return lambda items: items[int(draw() * len(items))]


def spoiled(value, *others):
    """Yield a JSON value with each of its parts in turn left out, and replaced by each of `others`."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield {name: it for name, it in value.items() if name != key}
            yield from (value | {key: new} for new in (*others, *spoiled(part, *others)))
    elif isinstance(value, list):
        for at, part in enumerate(value):
            yield value[:at] + value[at + 1 :]
            yield from ([*value[:at], new, *value[at + 1 :]] for new in (*others, *spoiled(part, *others)))
