"""Keep secrets and local paths out of what is published.

Every pattern here is anchored on a literal and is possessive or bounded, so that time stays linear in an agent's
output. Patterns are compiled on first use, because most runs need few of them.
"""

import binascii
import hashlib
import json
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus, unquote_to_bytes

from ledger.store.secrets.names import AFTER_ESCAPE, MASK, is_secret_name, mask_credentials, mask_paths
from ledger.store.secrets.values import secret_values

_MASK = MASK.encode()
_PIECE = 8  # the shortest end of a value that is masked where output was cut

_STARTS_PATH = rb"(?<![\w.~\x80-\xff-])|(?<=\s-[A-Za-z])|(?<=^-[A-Za-z])|" + AFTER_ESCAPE
_ENDS_PATH = rb"(?![\w\x80-\xff-]|\.\w)"
_JSON_TOKEN = rb'"(?:[^"\\\n]++|\\.)*+"?|-?[0-9][0-9.eE+-]*+'

_Span = tuple[int, int, bytes]


_STRAY_BACKSLASH = rb"\\(?![/bfnrt]|u[0-9a-fA-F]{4})"


class _Needle(NamedTuple):
    """One spelling of a secret or a folder. `name` is the variable or the label, and `size` the value's length."""

    text: bytes
    name: str
    size: int
    folder: bool
    value: bytes = b""


class Masker:
    """Finds and hides the secrets of one environment, and the folders of one machine.

    `paths` maps absolute folders to labels, and `values` gives more secrets with theirs.
    `fingerprints` are what that method gave in another process. A value that
    occurs in `public` is published already, and so is no secret. So is one that `in_git` knows, which is asked only
    about values that turn up.
    """

    def __init__(
        self,
        env: Mapping[str, str],
        paths: Mapping[str, str],
        *,
        values: Callable[[], Iterable[tuple[str, str]]] = tuple,
        fingerprints: Sequence[Any] = (),
        public: bytes = b"",
        in_git: Callable[[bytes], bool] = lambda text: False,
    ) -> None:
        self._env, self._more = dict(env), values
        self._paths = {env.get("HOME", ""): "~", os.path.expanduser("~"): "~", **paths}
        self._fingerprints = list(fingerprints)
        self._public = public
        self._in_git = cache(in_git)
        self._published: dict[bytes, bool] = {}

    def holds_secret(self, data: bytes) -> bool:
        """Tell whether `data` holds a secret value, in any common encoding."""
        return any(self._held(data))

    def cut_names(self, data: bytes) -> list[str]:
        """Return the variables inside whose values `data` was cut off."""
        return sorted({name for _, name in self._cut_ends(data)})

    def without(self, names: Container[str]) -> "Masker":
        """Return a masker that leaves the values of these variables alone."""
        other = Masker({}, self._paths, public=self._public, in_git=self._in_git)
        other._values = [needle for needle in self._values if needle.name not in names]
        other._fingerprints = [entry for entry in self._fingerprints if entry["name"] not in names]
        return other

    def secret_names(self, data: bytes, *, min_length: int = 12) -> list[str]:
        """Return the variables whose values, of at least `min_length` characters, `data` holds."""
        return sorted({needle.name for needle in self._held(data) if needle.size >= min_length})

    def holds_local_path(self, data: bytes) -> bool:
        """Tell whether `data` names the home folder or a known folder that `public` does not name."""
        return any(self._folder_spans(data, unpublished=True))

    def mask(self, data: bytes) -> bytes:
        """Hide values, whatever is shaped like a credential, and absolute paths."""
        if not data:
            return data
        # All at once: once a part of a value is masked, the rest of it can no longer be found.
        data = _replace(data, [*self._value_spans(data), *self._encoded_spans(data), *self._cut_spans(data)])
        if self.holds_secret(data):  # in a spelling that only decoding finds
            data = b"\n".join(_MASK if self.holds_secret(line) else line for line in data.split(b"\n"))
        data = mask_credentials(data)
        data = _replace(data, self._folder_spans(data, unpublished=False))
        return mask_paths(data)

    def mask_text(self, text: str) -> str:
        return self.mask(as_bytes(text)).decode("utf-8", "replace")

    def mask_trace(self, data: bytes) -> bytes:
        """Hide values and known folders only. JSON stays valid, and what needs no mask stays byte for byte."""
        if not self._touches(data):
            return data
        # What masking token by token would cut apart goes first.
        loose = [span for span in self._encoded_spans(data) if not _is_json(data[span[0] : span[1]])]
        lines = _replace(data, [*self._straddling_spans(data), *loose]).split(b"\n")
        data = b"\n".join(
            re.sub(_JSON_TOKEN, self._mask_token, line) if self._touches(line) else line for line in lines
        )
        return self._mask_known(data)  # what lay outside any JSON string

    def mask_command(self, argv: Sequence[str]) -> list[str]:
        """Return a command as it may be recorded."""
        masked = []
        for before, argument in zip(["", *argv], argv, strict=False):
            name, equals, value = argument.partition("=")
            if _is_secret_flag(before) and not argument.startswith("--"):
                masked.append(MASK)
            elif before in ("-u", "--user", "--proxy-user") and re.fullmatch(r"[^\s:/]+:(?![0-9]+$).+", argument):
                masked.append(f"{self.mask_text(argument.partition(':')[0])}:{MASK}")
            elif equals and value and re.fullmatch(r"[\w.-]+", name) and is_secret_name(name):
                masked.append(f"{self.mask_text(name)}={MASK}")
            else:
                masked.append(self._mask_argument(argument))
        return masked

    def fingerprints(self) -> list[Any]:
        """Return fingerprints by which another process can find the same values and folders. Never publish them:
        each holds three characters of its value, and a weak password can be guessed from its hash."""
        salt = os.urandom(16)
        own = [
            {
                "anchor": needle.text[: 6 if b"\0" in needle.text else 3].hex(),
                "length": len(needle.text),
                "salt": salt.hex(),
                "sha256": hashlib.sha256(salt + needle.text).hexdigest(),
                "start": _short_hash(salt, needle.text[:_PIECE]),
                "name": needle.name,
                "size": needle.size,
                "folder": needle.folder,
            }
            for needle in (*self._values, *self._folders)
        ]
        return [*own, *self._fingerprints]

    @cached_property
    def _values(self) -> list[_Needle]:
        return [
            _Needle(text, name, len(value), False, as_bytes(value))
            for name, value in dict.fromkeys([*secret_values(self._env), *self._more()])
            if as_bytes(value) not in self._public
            for text in spellings(value) | other_encodings(value)
        ]

    @cached_property
    def _folders(self) -> list[_Needle]:
        labels: dict[bytes, str] = {}
        for path, label in self._paths.items():
            if os.path.isabs(path):
                for folder in {os.path.normpath(path), os.path.realpath(path)} - {"/", "//"}:
                    labels.update(dict.fromkeys(spellings(folder), label))
                    if folder.count("/") > 1:  # Claude Code names a project's folder so
                        labels[re.sub(r"[^A-Za-z0-9]", "-", folder).encode()] = label
        return [_Needle(text, label, len(text), True) for text, label in labels.items()]

    @cached_property
    def _from_elsewhere(self) -> list[Any]:
        """The fingerprinted values that this environment lacks. A search by fingerprint is slower, and knows less."""
        own = [needle.text for needle in self._values]
        salts = {bytes.fromhex(entry["salt"]) for entry in self._fingerprints}
        known = {hashlib.sha256(salt + text).hexdigest() for salt in salts for text in own}
        return [entry for entry in self._fingerprints if entry["sha256"] not in known]

    def _present(self, data: bytes, *, folders: bool) -> Iterator[_Needle]:
        own = self._folders if folders else self._values
        yield from (needle for needle in own if needle.text in data and (folders or not self._in_git(needle.value)))
        for entry in self._from_elsewhere:
            if entry["folder"] == folders:
                anchor, salt = bytes.fromhex(entry["anchor"]), bytes.fromhex(entry["salt"])
                for at in _find(data, anchor):
                    text = data[at : at + entry["length"]]
                    if hashlib.sha256(salt + text).hexdigest() == entry["sha256"]:
                        if folders or not (text in self._public or self._in_git(text)):
                            yield _Needle(text, entry["name"], entry["size"], folders)
                        break

    def _held(self, data: bytes) -> Iterator[_Needle]:
        if self._values or self._fingerprints:
            for reading in readings(data):
                yield from self._present(reading, folders=False)

    def _value_spans(self, data: bytes) -> Iterator[_Span]:
        for needle in self._present(data, folders=False):
            for at in _find(data, needle.text, step=len(needle.text)):
                yield at, at + len(needle.text), _MASK

    def _cut_spans(self, data: bytes) -> Iterator[_Span]:
        """Find the half of a value that is left where output was cut off, at either end."""
        yield from ((start, len(data), _MASK) for start, _ in self._cut_ends(data))
        for text, *_, value in self._values:
            for at in _find(text, data[:_PIECE]):
                if len(text) - at >= _PIECE and data.startswith(text[at:]) and not self._in_git(value):
                    yield 0, len(text) - at, _MASK

    def _cut_ends(self, data: bytes) -> Iterator[tuple[int, str]]:
        for text, name, *_, value in self._values:
            tail = data[-len(text) :]
            for cut in (tail[at:] for at in _find(tail, text[:_PIECE])):
                if len(cut) >= _PIECE and text.startswith(cut) and not self._in_git(value):
                    yield len(data) - len(cut), name
        for entry in self._from_elsewhere:
            if not entry["folder"]:
                tail, salt = data[-entry["length"] :], bytes.fromhex(entry["salt"])
                for at in _find(tail, bytes.fromhex(entry["anchor"])):
                    piece = tail[at : at + _PIECE]
                    if (
                        len(piece) == _PIECE
                        and _short_hash(salt, piece) == entry.get("start")
                        and self._runs_on(tail[at:])
                    ):
                        yield len(data) - len(tail) + at, entry["name"]

    def _runs_on(self, piece: bytes) -> bool:
        """Only the start of a fingerprinted value is known, so judge whether the rest could be a part of it."""
        return not re.search(rb'"|\s\Z', piece[_PIECE:]) and piece not in self._public

    def _folder_spans(self, data: bytes, *, unpublished: bool) -> Iterator[_Span]:
        for text, label, *_ in self._present(data, folders=True):
            if unpublished and text not in self._published:
                self._published[text] = any(_whole_paths(self._public, text))
            # A corpus that names /app must stay quotable in a ledger that lies at /app.
            if not (unpublished and self._published[text]):
                yield from ((start, end, label.encode()) for start, end in _whole_paths(data, text))

    def _touches(self, data: bytes) -> bool:
        return self.holds_local_path(data) or self.holds_secret(data)

    def _encoded_spans(self, data: bytes) -> Iterator[_Span]:
        """Find each line that only decoding shows to hold a value."""

        def encoded(text: bytes) -> bool:
            found = _which(self._held(text))
            return bool(found and found - _which(self._present(text, folders=False)))

        if encoded(data):
            yield from ((*line.span(), _MASK) for line in re.finditer(rb"[^\n]+", data) if encoded(line[0]))

    def _straddling_spans(self, data: bytes) -> Iterator[_Span]:
        """Find the values that do not lie within one JSON token."""
        tokens = (token.span() for token in re.finditer(_JSON_TOKEN, data))
        start = end = 0
        for span in sorted(self._value_spans(data)):
            while end <= span[0]:
                start, end = next(tokens, (len(data), len(data)))
            if span[0] < start or span[1] > end:
                yield span

    def _mask_known(self, data: bytes) -> bytes:
        data = _replace(data, [*self._value_spans(data), *self._encoded_spans(data)])
        return _replace(data, self._folder_spans(data, unpublished=True))

    def _mask_token(self, found: re.Match[bytes]) -> bytes:
        token = found[0]
        if len(token) < 4 or not self._touches(token):
            return token
        try:
            text = json.loads(token)
        except ValueError:
            return token
        # Masking the decoded string cannot split an escape. But decoding disguises a value that looks like one.
        findable = isinstance(text, str) and _which(self._held(token)) <= _which(self._held(as_bytes(text)))
        masked = self._mask_known(as_bytes(text)) if findable else _MASK
        spelled = json.dumps(masked.decode("utf-8", "replace"), ensure_ascii=False).encode()
        return b'"' + _MASK + b'"' if self.holds_secret(spelled) else spelled

    def _mask_argument(self, argument: str) -> str:
        masked = self.mask_text(argument)
        # In running text a space ends a path. An argument that names a file is known to be one path.
        if masked.startswith(("/", "<path>")) and argument.count("/") > 1 and " " in argument:  # noqa: SIM102
            if os.path.exists(argument):
                return f"<path>/{self.mask_text(os.path.basename(argument.rstrip('/')))}"
        return masked


def _which(needles: Iterable[_Needle]) -> set[tuple[str, int]]:
    """Name the values that these are spellings of."""
    return {(needle.name, needle.size) for needle in needles}


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line.decode("utf-8", "replace"))
    except (ValueError, RecursionError):
        return False
    return True


def _short_hash(salt: bytes, piece: bytes) -> str:
    # So short that it cannot confirm a guess at the piece, and long enough to make a false match rare.
    return hashlib.sha256(salt + piece).hexdigest()[:4]


def _find(data: bytes, text: bytes, step: int = 1) -> Iterator[int]:
    at = data.find(text)
    while at >= 0:
        yield at
        at = data.find(text, at + step)


def _whole_paths(data: bytes, folder: bytes) -> Iterator[tuple[int, int]]:
    """Yield where `folder` stands as a whole path or the start of one: /home/al is not in /home/alice."""
    dashed = folder.startswith(b"-")
    starts = re.compile(rb"(?<=/)" if dashed else _STARTS_PATH)
    ends = re.compile(rb"(?![A-Za-z0-9])" if dashed else _ENDS_PATH)
    for at in _find(data, folder):
        if starts.match(data, at) and ends.match(data, at + len(folder)):
            yield at, at + len(folder)


def _replace(data: bytes, spans: Iterable[_Span]) -> bytes:
    """Replace each span. Spans that overlap become one, under the label of the first and longest."""
    parts: list[bytes] = []
    done = 0
    for start, end, label in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            parts += (data[done:start], label)
        done = max(done, end)
    return b"".join([*parts, data[done:]])


def _is_secret_flag(argument: str) -> bool:
    return bool(re.fullmatch(r"--?(?!no-)[A-Za-z][\w.-]+", argument)) and is_secret_name(argument)


def as_bytes(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")


def spellings(value: str) -> set[bytes]:
    """Return a value as it is, JSON-escaped once and twice, and URL-encoded."""

    def escaped(texts: set[str]) -> set[str]:
        plain = {json.dumps(text, ensure_ascii=only)[1:-1] for text in texts for only in (True, False)}
        return plain | {text.replace("/", "\\/") for text in plain}

    raw, once = as_bytes(value), escaped({value})
    quoted = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    # Decoding finds escapes in either case, but not where a stray % before the value swallows its start.
    quoted |= {re.sub("%..", lambda found: found[0].lower(), text) for text in quoted}
    return {raw, *map(as_bytes, once | escaped(once) | quoted)}


def other_encodings(value: str) -> set[bytes]:
    # Without its last zero byte, little-endian text that is ASCII matches big-endian text too.
    found = {value.encode("utf-16-le", "replace").removesuffix(b"\0")}
    if not value.isascii():
        found.add(value.encode("utf-16-be", "replace"))
    raw = as_bytes(value)
    # What URL decoding leaves of a form's field, and of a value whose start a stray % has swallowed.
    decoded = {raw, raw.replace(b" ", b"+")}
    found |= decoded
    if quote(raw, safe="") != value and re.match(rb"[0-9a-fA-F].{9}", raw, re.DOTALL):
        found |= {text[2:] for text in decoded}
    if len(raw) >= 12:  # base64 at each alignment, as in a Basic header, without the groups shared with neighbours
        for part in (raw, raw[1:], raw[2:]):
            found.add(binascii.b2a_base64(part[: len(part) // 3 * 3], newline=False))
    return found


def readings(data: bytes) -> Iterator[bytes]:
    """Yield `data`, then what a JSON or URL decoder would make of it: either may escape any character."""
    yield data
    if b"\0" in data:
        yield (data := data.replace(b"\0", b""))
    for _ in range(2):
        if b"\\u" not in data and b"\\\\" not in data:
            break
        yield (data := _unescape(data))
    if re.search(rb"%[0-9a-fA-F]{2}", data):
        yield unquote_to_bytes(data)


def _unescape(data: bytes) -> bytes:
    """Decode every JSON escape at the parser's speed, by making the whole of `data` one valid string."""
    data = data.replace(b"\\\\", b"\\u005c").replace(b'\\"', b'"')
    data = re.sub(_STRAY_BACKSLASH, rb"\\u005c", data).replace(b'"', b'\\"')
    return as_bytes(json.loads(f'"{data.decode("utf-8", "surrogateescape")}"', strict=False))
