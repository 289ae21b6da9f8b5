"""Mutations that keep JSON and DER well-formed. Flipped bytes alone seldom get past a strict parser."""

import ast
import contextlib
import copy
import json
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[2] / "ledger"
# fmt: off
ODD = [
    None, True, False, 0, 1, -1, 2, 0.5, -0.0, 1.0, 127, 137, 255, 2**31, 2**53, 2**64, 10**400, 1e308, 5e-324,
    "", " ", "\0", "\n", "\r\n", "\x1b[2J", "\x85", "\ud800", "\udc80", "\u202e", "\ufeff", "e\u0301", "\U0001f600",
    "\\", '"', "{}", "[]", ".", "..", "/", "a/../b", "x" * 300, "0" * 64, [], [[]], [None], [""], [{}], {}, {"": {}},
    "0000-02-31T00:00:00.000Z", "9999-12-31T23:59:59.999Z", "00000000-999999-0000000000", float("inf"),
]
# fmt: on


class Mutator:
    """`flip(data, most)` is the engine's own mutation of bytes."""

    def __init__(self, target, seeds, flip):
        self.target, self.seeds, self.flip = target, seeds, flip
        self.words = sorted(_words(target.sources))
        distinct = {}  # every value that the seeds hold, by its key
        for seed in seeds:
            for parent, key in _slots(_documents(seed[1:]) or []):
                distinct.setdefault(_name(key), {})[repr(parent[key])] = parent[key]
        self.samples = {name: list(values.values()) for name, values in distinct.items()}
        self.keys = [key for key in self.samples if key is not None]

    def mutate(self, data, most, random):
        if random.random() < 0.3:  # most of a corpus is refused early, and what gets far lies near the seeds
            data = random.choice(self.seeds)
        mode, payload = data[:1] or b"0", data[1:]
        if random.random() < 0.05:
            mode = bytes([ord("0") + random.randrange(len(self.target.modes))])
        changed = None
        if random.random() < (0.97 if self.target.shape == "closed json" else 0.65):
            with contextlib.suppress(ValueError, RecursionError):
                changed = (self._der if self.target.shape == "der" else self._json)(payload, random)
        return (mode + (self._bytes(payload, random) if changed is None else changed))[:most]

    def _bytes(self, data, random):
        at = random.randint(0, len(data))
        match random.randrange(6):
            case 0:
                return data[:at] + random.choice(self.words).encode() + data[at + random.choice((0, 0, 1, 8)) :]
            case 1:
                other = random.choice(self.seeds)[1:]
                start = random.choice((0, random.randint(0, len(other))))
                return data[:at] + other[start : start + random.choice((8, 40, len(other)))] + data[at:]
        return self.flip(data or b" ", len(data) + 64)

    def _json(self, data, random):
        if not (documents := _documents(data)):
            return None
        for _ in range(random.choice((1, 1, 1, 1, 2, 3))):
            if slots := _slots(documents):
                nested = [(parent, key) for parent, key in slots if _looks_like_json(parent[key])]
                self._edit(*random.choice(nested if nested and random.random() < 0.15 else slots), random)
        lines = (json.dumps(item, ensure_ascii=False, separators=(",", ":")) for item in documents)
        return "\n".join(lines).replace("Infinity", "1e999").encode("utf-8", "backslashreplace")

    def _edit(self, parent, key, random):
        value, move = parent[key], random.randrange(10)
        if self.target.shape == "closed json" and type(parent) is dict and move < 3 and random.random() < 0.8:
            move = random.randrange(3, 10)  # a closed model refuses most changes of key or type
        if isinstance(value, str) and move < 7 and (inner := self._json(_encoded(value), random)) is not None:
            parent[key] = inner.decode()  # JSON inside a string, as tool arguments and evidence are
        elif move == 0:
            del parent[key]
        elif move == 1 and isinstance(parent, list):
            parent.insert(random.randint(0, len(parent)), copy.deepcopy(value))
        elif move == 1:
            name = random.choice(random.choice((self.keys or self.words, self.words)))
            parent[name] = self._sample(name, random)
        elif move == 2:
            parent[key] = copy.deepcopy(random.choice(ODD))
        elif move == 3 and isinstance(value, str):
            parent[key] = self._bytes(_encoded(value), random).decode("utf-8", "replace")
        elif move == 4 and isinstance(value, str):
            parent[key] = random.choice(self.words)
        elif move == 5 and isinstance(value, str):
            parent[key] += random.choice([item for item in ODD if isinstance(item, str)])
        elif move < 6 and isinstance(value, bool):
            parent[key] = not value
        elif move < 6 and isinstance(value, int | float):
            parent[key] = random.choice([item for item in ODD if type(item) in (int, float)])
        elif move < 6 and isinstance(value, list):
            value.append(self._sample(None, random))
        elif move == 6 and random.random() < 0.2:
            for _ in range(random.choice((1, 1, 1, random.randint(55, 105)))):  # around each limit on depth
                parent[key] = [parent[key]]
        else:
            parent[key] = self._sample(_name(key), random, like=value)

    def _sample(self, name, random, like=None):
        choices = self.samples.get(name) or random.choice((ODD, self.words))
        found = [item for item in random.choices(choices, k=8) if item != like] or [random.choice(self.words)]
        return copy.deepcopy(next((item for item in found if name is None and type(item) is type(like)), found[0]))

    def _der(self, data, random):
        """Change one value, and mend the lengths of all that enclose it."""
        items = _der_items(data)
        at = random.choices(range(len(items)), [len(content) ** 0.7 + 1 for _, content in items])[0]
        tag, content = items[at]
        if random.random() < 0.88:
            try:
                items[at] = tag, self._der(content, random)
            except ValueError:
                items[at] = tag, self.flip(content or b"\0", len(content) + 8)
        else:
            other = random.choice((1, 2, 3, 4, 5, 6, 0x0C, 0x13, 0x17, 0x18, 0x1E, 0x30, 0x31, 0x80, 0xA0, 0xA1))
            items[at : at + 1] = random.choice(([], [items[at]] * 2, [(other, content)], [(tag, b"")]))
        return b"".join(bytes([tag]) + _der_length(len(content)) + content for tag, content in items)


def _encoded(text):
    return text.encode("utf-8", "replace")


def _looks_like_json(value):
    return type(value) is str and value.startswith("{") and len(value) > 2


def _name(key):
    return key if isinstance(key, str) else None


def _words(patterns):
    for pattern in patterns:
        for path in PACKAGE.glob(pattern):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
                    word = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
                    if 0 < len(word) <= 40 and word.count(" ") < 4:
                        yield _encoded(word).decode()


def _documents(data):
    """Read one JSON document or JSON lines, or return None."""
    if data.lstrip()[:1] in (b"{", b"["):
        for parts in ([data], data.splitlines()):
            with contextlib.suppress(ValueError, RecursionError):
                return [json.loads(part) for part in parts]
    return None


def _slots(root):
    """List every place that holds a value, as a container and a key."""
    slots, containers = [], [root]
    for parent in containers:
        for key, value in parent.items() if type(parent) is dict else enumerate(parent):
            slots.append((parent, key))
            if type(value) in (dict, list):
                containers.append(value)
    return slots


def _der_items(data):
    items = []
    while data or not items:
        if len(data) < 2:
            raise ValueError("not DER")
        start = 2 + (data[1] & 0x7F if data[1] & 0x80 else 0)
        end = start + (int.from_bytes(data[2:start], "big") if data[1] & 0x80 else data[1])
        if end > len(data):
            raise ValueError("not DER")
        items.append((data[0], data[start:end]))
        data = data[end:]
    return items


def _der_length(size):
    digits = size.to_bytes((size.bit_length() + 7) // 8 or 1, "big")
    return digits if size < 0x80 else bytes([0x80 | len(digits)]) + digits
