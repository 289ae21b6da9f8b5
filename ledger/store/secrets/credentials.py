"""Finding the credentials in code, and putting placeholders in their stead before anything is shown or stored."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property

from ledger.core.format import limits, masks
from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, Manifest, Uncovered
from ledger.store.secrets.names import KEY_BLOCK, TOKEN_STARTS, TOKENS, is_secret_name, words_of
from ledger.store.secrets.values import is_trivial, looks_random

_KEY_BYTES = 16 * limits.KIB
_PIECE = 16  # the shortest part of a credential that is masked by itself
_BASE64_LINE = rb"(?<!\\)[A-Za-z0-9+/]{16,}+={0,2}"
_NAME_MARKS = (b"key", b"token", b"secret", b"pass", b"pwd", b"credential", b"auth")
_ASSIGNED = rb"""[\w.-]{0,40}+["']?\]?(?:: ?\w{1,9} =|[ \t]{0,8}(?:=>|:=|[:=]))[ \t]{0,8}[bru]?"""
_VALUE = rb"""(?:["'`]([^\s"'`\\]{8,200}+)["'`]|([\w+/=.~!@#-]{8,200}+)[ \t\r]*+$)"""
_ELSEWHERE = (
    rb"Bearer ([\w+/=.~-]{16,200}+)",
    rb"""\(["']\w{0,40}(?:PASSWORD|SECRET|TOKEN|API_KEY)(?:_KEY)?["']"""
    rb""", ?["']([^\s"'\\]{8,200}+)["']""",
)
# Here a bare word is a value, and no variable.
_SETTINGS = r"(?i)\.(ya?ml|ini|cfg|conf|cnf|properties|env|sh|bash)$|(^|/)(Dockerfile|Makefile)"
_LOGIN = rb"://[^\s/?#\"'<>:@]{0,100}+:([^\s/?#\"'<>@\\]{8,200}+)@"
_LITERAL = r"""(["'`])((?:(?!\1)[^\\\n])*+)\1"""


def shaped(data: bytes) -> set[bytes]:
    """Find what is a credential wherever it stands: a service's token, or the lines of a private key."""
    token = re.compile(TOKENS)
    tokens = (found[0] for start in re.finditer(TOKEN_STARTS, data) if (found := token.match(data, start.start())))
    secrets = {it for it in tokens if len(set(it[4:])) > 6 and b"EXAMPLE" not in it and _is_generated(it)}
    for start in re.finditer(KEY_BLOCK, data) if b"PRIVATE KEY" in data else ():
        block, end, _ = data[start.start() : start.start() + _KEY_BYTES].partition(b"-----END")
        secrets.update(it for it in re.findall(_BASE64_LINE, block) if end or len(it) >= 40)
    return secrets


def _is_generated(token: bytes) -> bool:
    return bool(re.search(rb"[0-9]", token[4:])) or looks_random(token.decode(errors="replace"))


def assigned(data: bytes, path: str = "") -> set[bytes]:
    """Find what is a credential by its place: the value of a name such as `password`, or the password in a URL."""
    secrets = {it for pattern in (_LOGIN, *_ELSEWHERE) for it in re.findall(pattern, data) if is_distinctive(it)}
    lower, assignment = data.lower(), re.compile(_ASSIGNED + _VALUE, re.MULTILINE)
    for mark in _NAME_MARKS:
        at = -1
        while (at := lower.find(mark, at + 1)) >= 0:
            if found := assignment.match(data, at):
                before = re.split(rb"[^\w-]", data[max(at - 60, 0) : at])[-1]
                name, value = (before + re.split(rb"[^\w.-]", found[0])[0]).decode(), found[1] or found[2]
                # A bare word may be a variable, and many a `key` is only that of a dictionary.
                words = words_of(name)
                vague = words[-1:] in (["KEY"], ["KEYS"], ["AUTH"]) and {"API", "SECRET", "PRIVATE"}.isdisjoint(words)
                strict = vague or not (found[1] or re.search(_SETTINGS, path))
                fits = len(value) >= 16 and looks_random(value.decode(errors="replace")) if strict else True
                if fits and is_secret_name(name) and is_distinctive(value):
                    secrets.add(value)
    return secrets


def is_distinctive(value: bytes) -> bool:
    """Tell whether a value can be masked wherever it occurs, since it is no word, name, path or template."""
    text = value.decode(errors="replace")
    if (
        len(text) < 8
        or is_trivial(text)
        or masks.holds_placeholder(text)
        or re.search(r"[{}<>()\[\]]|^[$%/~.]|://", text)
    ):
        return False
    mixed = bool(re.search("[0-9]", text) and re.search("[A-Za-z]", text))
    return looks_random(text) or (mixed and not re.fullmatch(r"[a-z0-9]+(?:[._/-][a-z0-9]+)+|[A-Z0-9_]+", text))


def values_in(text: str) -> set[bytes]:
    """Return whatever may be the credential on some lines that are said to hold one."""
    found = set()
    for line in text.splitlines():
        literals = [it for _, it in re.findall(_LITERAL, line) if not re.search(rf"{re.escape(it)}.\s*[:=][^=]", line)]
        found.update(literals or [re.split(r"(?<=\w)\s*(?:=(?!=*$)|:\s)", line, maxsplit=1)[-1].strip(" \t,;")])
    usable = (
        it for it in found if len(it) >= masks.SHORTEST and not is_trivial(it) and not masks.holds_placeholder(it)
    )
    return {it.encode() for it in usable if not it.startswith("-----") and "redacted" not in it.lower()}


class Credentials:
    """Some credentials, and their placeholders."""

    def __init__(self, secrets: Iterable[bytes] = ()) -> None:
        self.secrets = sorted(set(secrets), key=lambda it: (-len(it), it))

    @classmethod
    def of(cls, originals: Iterable[tuple[CorpusFile, bytes]]) -> "Credentials":
        """Take those that were masked in some files, from the files as the project has them."""
        texts = (
            data[start:end] for file, data in originals if sha256(data) != file.sha256 for start, end in file.masked
        )
        return cls(texts)

    def __add__(self, more: Iterable[bytes]) -> "Credentials":
        return Credentials([*self.secrets, *more])

    def spans(self, data: bytes) -> list[list[int]]:
        spans = []
        for secret in (it for it in self.secrets if it in data):
            edge = b"" if is_distinctive(secret) else rb"(?<!\w)"
            pattern = edge + re.escape(secret) + edge.replace(b"<", b"")
            spans += (found := [list(it.span()) for it in re.finditer(pattern, data)])
            data = masks.applied(data, found)
        return sorted(spans)

    def mask(self, data: bytes) -> bytes:
        return masks.applied(data, self.spans(data)) if self.secrets else data

    def mask_quoted(self, data: bytes) -> bytes:
        """Also mask a part of a credential, as a quote that ends inside one has."""
        data = self.mask(data)
        if not self._pieces:
            return data
        masked = bytearray(data)
        for run in re.finditer(rb"[\w+/=.~-]{%d,}" % _PIECE, data):
            for at in range(run.start(), run.end() - _PIECE + 1):
                masked[at : at + _PIECE] = self._pieces.get(data[at : at + _PIECE]) or masked[at : at + _PIECE]
        return bytes(masked)

    @cached_property
    def _pieces(self) -> dict[bytes, bytes]:
        pairs = ((it, masks.placeholder(it)) for it in self.secrets if is_distinctive(it))
        return {
            it[at : at + _PIECE]: mask[at : at + _PIECE] for it, mask in pairs for at in range(len(it) - _PIECE + 1)
        }

    def restore(self, data: bytes) -> bytes:
        """Put the credentials back, for code that is run or written on this machine."""
        if not (self.secrets and b"**" in data):
            return data
        return re.sub(masks.PLACEHOLDER.encode(), lambda found: self._originals.get(found[0], found[0]), data)

    @cached_property
    def _originals(self) -> dict[bytes, bytes]:
        return {masks.placeholder(it): it for it in self.secrets}

    def masked_file(self, file: CorpusFile, data: bytes) -> CorpusFile:
        """`data` is the file as the project has it."""
        if not (spans := self.spans(data)):
            return file
        return file.model_copy(update={"masked": spans, "sha256": sha256(masks.applied(data, spans))})


class Search:
    """The search of a corpus. Show it every file, and then let it mask the manifest.

    `values` are known to be credentials. `reported` has the placeholders of those that scanners have reported, by the
    names of their files. `withdrawn` are the hashes of files that are never to be stored again.
    """

    def __init__(
        self,
        values: Iterable[bytes] = (),
        reported: Mapping[str, Collection[bytes]] | None = None,
        withdrawn: Collection[str] = (),
    ) -> None:
        self._anywhere = set(filter(is_distinctive, values))
        self._reported, self._withdrawn = reported or {}, withdrawn
        self._own: dict[str, set[bytes]] = {}

    def see(self, path: str, data: bytes) -> None:
        own = shaped(data)
        self._anywhere |= assigned(data, path) - own
        if placeholders := self._reported.get(path.rpartition("/")[2]):
            reported = set(_reported_in(data, placeholders))
            self._anywhere.update(filter(is_distinctive, reported))
            own |= reported
        if own:
            self._own.setdefault(path, set()).update(own)

    def masked(self, manifest: Manifest, read: Callable[[CorpusFile], bytes]) -> Manifest:
        files, left = [], []
        for file in manifest.files:
            if secrets := self._anywhere | self._own.get(file.path, set()):
                data = read(file)
                file = Credentials(it for it in secrets if it in data).masked_file(file, data)
            if file.sha256 in self._withdrawn:
                left.append(Uncovered(path=file.path, reason="secret"))
            else:
                files.append(file)
        diff = Credentials(self._anywhere.union(*self._own.values())).mask(manifest.diff.encode()).decode()
        return manifest.model_copy(update={"files": files, "diff": diff, "not_covered": [*manifest.not_covered, *left]})


def _reported_in(data: bytes, placeholders: Collection[bytes]) -> Iterator[bytes]:
    text = data.decode(errors="replace")
    words = (it.encode() for it in re.findall(r"[\w+/=.~-]{6,}", text))
    yield from (it for it in (*values_in(text), *words) if masks.placeholder(it) in placeholders)
