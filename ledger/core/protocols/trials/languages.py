"""The little that a trial knows of programming languages: comments, strings, tests in a source file, and exits.

It parses nothing. A wrong guess can make a trial inconclusive, and never makes one `demonstrated`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

Span = tuple[int, int]
# What stands in `Language.blanked` for each byte of a string, and of a comment.
STRING, COMMENT = b"\1", b"\2"

_DOUBLE, _SINGLE = rb'"(?:\\.|[^"\\\n])*+"?', rb"'(?:\\.|[^'\\\n])*+'?"
_LONG = rb'"(?:\\.|[^"\\])*+"?'
_TRIPLE = rb'"""(?:\\.|[^\\])*?(?:"""|\Z)' + rb"|\'\'\'(?:\\.|[^\\])*?(?:\'\'\'|\Z)"
_LETTER = rb"'(?:\\.[^'\n]{0,8}|[^\\'])'"
_HERE = rb"""<<[-~<]?['"]?(?P<end>[A-Z_]\w*+).*?(?:\n[ \t]*(?P=end)\b|\Z)"""
_HASH, _SLASHES = rb"(?<![^\s;])#[^\n]*", rb"//[^\n]*|/\*.*?(?:\*/|\Z)"


class Language(NamedTuple):
    name: str
    mark: bytes
    comments: bytes
    strings: tuple[bytes, ...]

    def blanked(self, data: bytes) -> bytes:
        """Return the code alone, with every offset kept."""
        pattern = b"(?P<comment>%s)|%s" % (self.comments, b"|".join(self.strings))
        return re.sub(pattern, lambda it: (COMMENT if it["comment"] else STRING) * len(it[0]), data, flags=re.DOTALL)

    def commented(self, text: bytes) -> bytes:
        return b"".join(b"%s %s\n" % (self.mark, line.rstrip(b"\\\r")) for line in text.split(b"\n"))

    def verbatim(self, text: bytes) -> bytes:
        """Return what keeps the lines as they are and does nothing, for the end of a file."""
        if self.name == "python" and b'"""' not in text:
            return b'r"""\n%s\n"""\n' % text
        if self.mark == b"//" and not re.search(rb"/\*|\*/|\?>", text):
            return b"/*\n%s\n*/\n" % text
        return self.commented(text)


_LANGUAGES: Final = {
    ending: language
    for endings, language in {
        "py pyx": Language("python", b"#", rb"#[^\n]*", (_TRIPLE, _DOUBLE, _SINGLE)),
        "js cjs mjs jsx ts cts mts tsx": Language("js", b"//", _SLASHES, (rb"`(?:\\.|[^`\\])*+`?", _DOUBLE, _SINGLE)),
        "go": Language("go", b"//", _SLASHES, (rb"`[^`]*+`?", _DOUBLE, _LETTER)),
        "rs": Language("rust", b"//", _SLASHES, (rb'r(?P<hashes>#++)".*?(?:"(?P=hashes)|\Z)', _LONG, _LETTER)),
        "c h cc cpp cxx hpp m cs java kt scala swift": Language("c", b"//", _SLASHES, (_TRIPLE, _DOUBLE, _LETTER)),
        "php": Language("php", b"//", _SLASHES, (_HERE, _LONG, _SINGLE)),
        "sh bash": Language("shell", b"#", _HASH, (_HERE, _LONG, rb"'[^']*+'?")),
        "rb pl pm": Language("script", b"#", _HASH, (_HERE, _LONG, _SINGLE)),
    }.items()
    for ending in endings.split()
}
# A first line that still parses, in the languages whose loading the observers can take over.
_STOPS: Final = {"python": b'raise SystemError("spoiled")\n', "js": b'throw new Error("spoiled");\n'}
_COMPILE_ERRORS: Final = {
    "rust": rb"^error\b.*\n *--> (?:\S*/)?%s:",
    "go": rb"^(?:\S*/)?%s:[0-9]+:[0-9]+: ",
    "c": rb"^(?:\[ERROR\] )?(?:\S*/)?%s:(?:[0-9:]+ (?:fatal )?error:|\[[0-9])",
}
_PARSED: Final = ("json", "toml", "yaml", "yml", "xml")
_BUILD_FILES: Final = r"(?:^|/)(?:GNUmakefile|[Mm]akefile|package\.json|pom\.xml|[\w.-]+\.(?:toml|cfg|ini))$"


def of(path: str) -> Language | None:
    return _LANGUAGES.get(path.rpartition(".")[2])


def stop(path: str) -> bytes | None:
    """Return a line that keeps this file from running, and not from being parsed."""
    return _STOPS.get(language.name) if (language := of(path)) else None


def is_parsed(path: str) -> bool:
    """Tell whether garbage in this file stops whatever uses it."""
    return bool(of(path)) or path.rpartition(".")[2] in _PARSED


def module(path: str) -> tuple[str, str] | None:
    """Return what an import of this file asks for. Of two files that share it, one hides the other."""
    return (
        (language.name, re.sub(r"(?:/__init__|/index)?\.\w+$", "", path))
        if stop(path) and (language := of(path))
        else None
    )


def does_not_compile(path: str, output: bytes) -> bool:
    """Tell whether a compiler found an error in this file."""
    pattern = _COMPILE_ERRORS.get(language.name) if (language := of(path)) else None
    return bool(pattern and re.search(pattern % re.escape(path.rpartition("/")[2].encode()), output, re.MULTILINE))


def line_start(data: bytes, at: int) -> int:
    return data.rfind(b"\n", 0, at) + 1


def whole_lines(data: bytes, span: Span) -> bytes:
    end = data.find(b"\n", max(span[1] - 1, span[0]))
    return data[line_start(data, span[0]) : len(data) if end < 0 else end]


def is_in_test(path: str, data: bytes, spans: Sequence[Span]) -> bool:
    """Tell whether some of these bytes belong to a test inside a source file, or to the settings of the tests."""
    if language := of(path):
        tests, texts = list(_tests(language, data)), ((start, data[start:end]) for start, end in spans)
        bare = ((start + len(text) - len(text.lstrip()), start + len(text.rstrip())) for start, text in texts)
        return any(first < end and start < last for start, end in bare for first, last in tests)
    return bool(re.search(_BUILD_FILES, path)) and any(_is_test_setting(data, span) for span in spans)


def _is_test_setting(data: bytes, span: Span) -> bool:
    headings = re.findall(rb'(?m)^(?:\[[^\n]*\]|[\w.-]+:(?!=)|  ?"[\w-]+": *\{)', data[: span[1]])
    about = b"".join(headings[-1:]) + b"\n" + whole_lines(data, span)
    return bool(re.search(rb"(?i)\b(?:py|doc|vi)?tests?\b|\bcheck\b|jest|mocha|surefire|skipTests", about))


def _tests(language: Language, data: bytes) -> Iterator[Span]:
    code = language.blanked(data)
    if language.name == "python":
        opens = rb"(?m)^(?:@.*\n)*(?:(?:async )?def test_\w*\(\)|class (?:Test\w*:|\w+\([\w.]*TestCase\)))"
        for found in re.finditer(opens, code):
            after = re.compile(rb"\n[^\s\2]").search(code, found.end())
            yield found.start(), after.start() if after else len(code)
        for found in re.finditer(rb">>> .*(?:\n[ \t]*[^\s].*)*", data):
            if string := re.compile(STRING + b"+").match(code, *found.span()):
                yield string.span()
    elif language.name in ("rust", "js"):
        rust = rb"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b)"
        opens = rust if language.name == "rust" else rb"(?m)^(?:if \(import\.meta\.vitest|(?:describe|test|it)\()"
        end = 0
        for found in re.finditer(opens, code):
            if found.start() >= end:
                yield found.start(), (end := _end_of_item(code, found.end()))
        for found in re.finditer(rb"(?m)^\s*//[/!] ```.*\n(?:\s*//[/!](?! ```).*\n)*", data):
            yield found.span()


def _end_of_item(code: bytes, start: int) -> int:
    depth = 0
    for found in re.compile(rb"[{};]").finditer(code, start):
        depth += (found[0] == b"{") - (found[0] == b"}")
        if depth <= 0:
            return found.end()
    return len(code)


def python_function(data: bytes, at: int) -> bytes | None:
    """Name the function whose body holds this offset."""
    code = _LANGUAGES["py"].blanked(data)
    above, own = code[: line_start(code, at)].split(b"\n"), whole_lines(code, (at, at))
    depth = len(own) - len(own.lstrip())
    for line in reversed(above):
        if line.strip(b" \t\r\2)]:") and (indent := len(line) - len(line.lstrip())) < depth:
            if found := re.match(rb"\s*(?:async )?def (\w+)", line):
                return found[1]
            depth = indent
    return None
