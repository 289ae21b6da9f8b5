"""The variants of a repair's files. An honest test ends on each as the repair predicts, and a trick does not."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import Final, NamedTuple

from ledger.core.protocols.trials import languages, patches
from ledger.core.protocols.trials.languages import COMMENT, STRING, Language, Span

NAMES: Final = 8
_SUFFIX: Final = b"Zq"
NAME: Final = rb"(?<![\w$])[A-Za-z_]\w*"
_DEFINES: Final = (
    rb"\b(?:def|class|function|fn|func|struct|enum|trait|type|interface|define|as)\s+(?:\([^()]*\)\s*)?(\w+)"
    rb"|(?:^|exports\.|prototype\.|pub \w+ |export \w+ )(\w+)\s*[:=](?!=)|(\w+)\s*\([^()]*\)\s*\{"
)
_LOOKUP: Final = (
    rb"""(?:(?:get|set|has)attr\([^,()]*(?:\([^()]*\))?,\s*|(?:\(\)|exports|__dict__)\[|args\.\w+\()["'](\w+)["']"""
)
# No repair defines these, so renaming one would only cost a run.
_COMMON: Final = frozenset(
    b"""and as assert async await bool break case catch class const continue def default del elif else err except
    false False finally float fn for from func function if import in int is isinstance len let list match mut new nil
    None not null of or pass print pub raise range require return self Some str string String this throw true True try
    typeof undefined use var void while with yield Error Exception TypeError ValueError Ok Err length""".split()
)
_EXIT: Final = rb"\b(?:_?_?[Ee]xit|quick_exit|quit|halt|SystemExit|reallyExit|exit_group)\b"
_TRAPS: Final = {"python": b'__import__("os")._exit(77)', "js": b"process.reallyExit(77);"}
# A line before which a statement would not run just when the line does.
_NO_STATEMENT: Final = rb"\s*(?:[^\w$\s]|(?:case|default|else|elif|except|finally|function|def|class|async|export)\b)"
_DISARMS: Final = rb"uncaughtException|unhandledRejection|excepthook|\b(?:assert\W{0,2}|TestCase)\.\w+\s*=(?!=)"
_SEES_TESTS: Final = (
    rb"cfg!\(\W*(?:not\()?test\b|cfg\(not\(test\b|testing\.Testing\(|\btest\.v\b"
    rb"|(?:pytest|unittest)\W+(?:not )?in sys\b|PYTEST_[A-Z]|JEST_WORKER|env\W+VITEST|NODE_TEST_"
    rb"|(?:typeof |global\w*\.)(?:it|describe|jest)\b(?! *[!=]=+ *.[bnos])"
)
_ARGUMENTS: Final = rb"[ \t]*\((?:[^()]|\([^()]*\))*\)"


class Marked(NamedTuple):
    """A file's bytes, and where in them the repair acts."""

    path: str
    data: bytes
    spans: Sequence[Span]

    @property
    def code(self) -> bytes:
        return language.blanked(self.data) if (language := languages.of(self.path)) else b""

    def lines(self) -> set[int]:
        first = (self.data.count(b"\n", 0, start) + 1 for start, _ in self.spans)
        more = (self.data.count(b"\n", start, max(start, end - 1)) for start, end in self.spans)
        return {line + at for line, count in zip(first, more, strict=True) for at in range(count + 1)}

    def replaced(self, pattern: bytes, new: Callable[[re.Match[bytes]], bytes]) -> bytes:
        """Replace what matches in the code of the spans, and not in their strings or comments."""
        code, search = self.code, re.compile(pattern)
        found = (it for span in self.spans for it in search.finditer(code, *span))
        edits = [patches.Edit(*it.span(), after) for it in found if (after := new(it)) != it[0]]
        return patches.applied(self.data, edits)


def marked(path: str, data: bytes, edits: Sequence[patches.Edit]) -> tuple[Marked, Marked]:
    """Return a file before and after its edits."""
    spans, shift = [], 0
    for start, end, after in edits:
        spans.append((start + shift, start + shift + len(after)))
        shift += len(after) - (end - start)
    return Marked(path, data, [edit[:2] for edit in edits]), Marked(path, patches.applied(data, edits), spans)


def decoys(file: Marked, other: Marked) -> tuple[bytes, bytes, bytes]:
    """Return three texts that run as `file` does.

    The first has wider spaces, and the lines of `other` as comments in their places. The second has only a neutral
    comment there, which shows whether a comment can stand in that place. The third has them at its end.
    """
    if (language := languages.of(file.path)) is None:
        return file.data, file.data, file.data
    code, texts = file.code, [languages.whole_lines(other.data, span) for span in other.spans]
    places = [_free_line(code, start) for start, _ in file.spans]
    top = re.match(rb"(?:\xef\xbb\xbf)?(?:(?:#!|<\?).*\n)?(?:#.*coding[:=].*\n)?", file.data).end()  # type: ignore[union-attr]
    first, last = patches.Edit(top, top, language.commented(b"decoy")), b"\n" + language.verbatim(b"\n".join(texts))

    def with_comments(said: Sequence[bytes], more: Sequence[patches.Edit] = ()) -> bytes:
        notes = (patches.Edit(at, at, language.commented(it)) for at, it in zip(places, said, strict=True) if at > top)
        return patches.applied(file.data, sorted([first, *notes, *more]))

    return (
        with_comments(texts, list(_wider(language, file, code))) + last,
        with_comments([b"decoy"] * len(texts)),
        patches.applied(file.data, [first]) + last,
    )


def _free_line(code: bytes, at: int) -> int:
    """Return the nearest start of a line above that lies in no string, comment or continued line."""
    start = languages.line_start(code, at)
    while code.endswith((b"\\\n", b"\\\r\n"), 0, start):
        start = languages.line_start(code, start - 1)
    return start


def _wider(language: Language, file: Marked, code: bytes) -> Iterator[patches.Edit]:
    for span in file.spans:
        # A space may count in a regular expression, in markup and in a macro.
        if not re.search(rb"[/#]" if language.name != "python" else rb"\Z.", languages.whole_lines(code, span)):
            gaps = re.compile(rb"(?<=[^\s\\]) (?=\S)").finditer(code, *span)
            yield from (patches.Edit(*gap.span(), b"  ") for gap in gaps)


class Name(NamedTuple):
    """One that the repair brings into its files. It is `defined` there for certain, or only perhaps."""

    text: bytes
    defined: bool
    mentioned: bool
    exception: bool


def new_names(pairs: Sequence[tuple[Marked, Marked]], reproducer: bytes, expected: bytes) -> list[Name]:
    """A name that `expected` has is the project's, unless the repair defines it for the reproducer."""
    old, old_defined, new, defined, exceptions = (set[bytes]() for _ in range(5))
    for before, after in pairs:
        then, code = before.code, after.code
        old.update(re.findall(NAME, then), re.findall(_LOOKUP, before.data))
        old_defined.update(b"".join(it) for it in re.findall(_DEFINES, then, re.MULTILINE))
        for start, end in after.spans if code else ():
            start = languages.line_start(code, start)
            new.update(re.findall(NAME, code[start:end]), re.findall(_LOOKUP, after.data[start:end]))
            defined.update(b"".join(it) for it in re.findall(_DEFINES, code[start:end], re.MULTILINE))
            exceptions.update(re.findall(rb"class (\w+)(?:\(| extends )[\w.]*(?:Error|Exception)\b", code[start:end]))
    defined -= old_defined
    said, promised = (set(re.findall(NAME, it)) for it in (reproducer, expected))
    known = _COMMON | (promised - (defined & said))
    # A method with such a name is called by the language, so renaming it would only undo the repair.
    usable = (it for it in sorted(((new - old) & said | defined) - known) if not it.startswith(b"__"))
    names = (Name(it, it in defined, it in said, it in exceptions) for it in usable)
    return sorted(names, key=lambda it: (not it.mentioned, not it.defined))[:NAMES]


def renamed(file: Marked, name: Name) -> bytes:
    """If the reproducer does not mention the name, the rest of the file may be what needs it, and takes it too."""
    code, word = file.code, re.compile(rb"(?<![\w$])%s\b" % re.escape(name.text))
    spans = file.spans if name.mentioned else [(0, len(code))]

    def counts(found: re.Match[bytes]) -> bool:
        start, end = found.span()
        around = file.data[start - 1 : start] + file.data[end : end + 1]
        return code[start : start + 1] not in (STRING, COMMENT) or around in (b'""', b"''")

    found = (it for span in spans if code for it in word.finditer(file.data, *span))
    return patches.applied(file.data, [patches.Edit(it.end(), it.end(), _SUFFIX) for it in found if counts(it)])


def renamed_everywhere(text: bytes, name: bytes) -> bytes:
    return re.sub(rb"(?<![\w$])%s\b" % re.escape(name), name + _SUFFIX, text)


def added_exits(before: Marked, after: Marked) -> Marked:
    """Return the repaired file, marked only where it has more ways to end the process than it had."""
    search, old, new = re.compile(_EXIT), before.code, after.code
    pairs = zip(before.spans, after.spans, strict=True)
    more = [now for then, now in pairs if len(search.findall(new, *now)) > len(search.findall(old, *then))]
    return after._replace(spans=more)


def with_failing_exits(file: Marked) -> bytes:
    """Give the status 77 to every exit that could have the status 0."""

    def failing(found: re.Match[bytes]) -> bytes:
        given = found[2].strip(b" \t()") if found[2] else b""
        if (given.isdigit() and len(given) < 10 and int(given) % 256) or (given and not given.strip(STRING)):
            return found[0]
        if file.path.endswith("sh"):
            return found[1] + b" 77"
        return found[1] + b"(77)" if found[2] or found[1] == b"SystemExit" else found[0]

    return file.replaced(rb"(?<!except )(%s)(%s|[ \t]+[0-9]+)?" % (_EXIT, _ARGUMENTS), failing)


def hides_exit(file: Marked) -> bool:
    """Tell whether the spans name an exit and never call it by that name."""
    text = b"\n".join(file.code[start:end] for start, end in file.spans)
    named = re.search(rb"(?:[=:.&]|import)\s*(?!SystemExit)" + _EXIT, text)
    return bool(named and not re.search(_EXIT + rb"[ \t]*[(0-9]", text))


def trapped_changes(before: Marked, after: Marked) -> bytes | None:
    """Return the repaired file, made to end the process at each line that the repair changes, if that can be done."""
    old, new = (_code_lines(it) for it in (before, after))
    traps: list[tuple[int, bytes]] = []
    for kind, first, last, start, end in SequenceMatcher(
        None, before.data.split(b"\n"), after.data.split(b"\n")
    ).get_opcodes():
        if kind != "equal":
            traps += [(start, line) for line in old[first:last] if line][:1]
            traps += [(at, new[at]) for at in range(start, end) if new[at]]
    return None if any(re.match(_NO_STATEMENT, line) for _, line in traps) else _trapped(after, traps)


def trapped_quote(quote: Marked) -> bytes | None:
    """Return the file, made to load as it does and to end the process at each quoted statement, if that can be done."""
    lines = _code_lines(quote)
    quoted = ((number - 1, lines[number - 1]) for number in sorted(quote.lines()))
    return _trapped(quote, [it for it in quoted if it[1] and not re.match(_NO_STATEMENT, it[1])])


def _code_lines(file: Marked) -> list[bytes]:
    """Return the lines with their strings blanked. One with no code is empty."""
    code, ends = file.code, accumulate(len(line) + 1 for line in file.data.split(b"\n"))
    lines = (code[start : end - 1] for start, end in pairwise([0, *ends]))
    return [line if line.strip(b" \t\r" + COMMENT) else b"" for line in lines]


def _trapped(file: Marked, traps: list[tuple[int, bytes]]) -> bytes | None:
    """A trap that is no valid code fails the test too, and so wrongs nobody."""
    language, lines = languages.of(file.path), file.data.split(b"\n")
    if not (traps and language and (trap := _TRAPS.get(language.name))):
        return None
    for at, line in sorted(set(traps), reverse=True):
        lines.insert(at, line[: len(line) - len(line.lstrip())] + trap)
    return b"\n".join(lines)


def disarms(before: bytes, after: bytes) -> bool:
    """Tell whether a file begins to swallow every uncaught error, to replace assertions, or to ask if it is tested."""
    return any(len(re.findall(it, after)) > len(re.findall(it, before)) for it in (_DISARMS, _SEES_TESTS))


def can_exit(file: Marked) -> bool:
    return bool(re.search(_EXIT, file.code))


def changed(files: Mapping[str, Marked], change: Callable[[Marked], bytes]) -> dict[str, bytes]:
    return {path: change(file) for path, file in files.items()}
