"""The checker: one page that checks a bundle with code of its own.

It checks what needs no version of a protocol: signatures, hashes, links, the quotes, the patch and the README.
"""

import base64
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from string import Template

from ledger import __version__
from ledger.core.format.base import Result, sha256
from ledger.options import StrPath
from ledger.store.files import destination
from ledger.store.locate import find

_HERE = Path(__file__).parent
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:const|function|class) (\w+))", re.MULTILINE)


def build_page() -> bytes:
    """The same version always gives the same bytes."""
    modules: dict[str, str] = {}
    _link(_HERE / "page/main.mjs", modules)
    script = "\nconst modules = {};\n\n" + "\n".join(modules.values())
    style = "\n" + _text(_HERE / "page/style.css")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; base-uri 'none'; "
        "form-action 'none'; require-trusted-types-for 'script'"
    )
    template = Template(_text(_HERE / "page/index.html"))
    return template.substitute(policy=policy, style=style, script=script, version=__version__).encode()


def _link(path: Path, modules: dict[str, str]) -> str:
    """Add a module after those that it imports, and return its name. A page in one file cannot import."""
    name = f'modules["{path.parent.name}/{path.name}"]'
    if name not in modules:
        source = _text(path)
        exported = ", ".join(match[2] for match in _EXPORT.finditer(source))
        body = _IMPORT.sub(lambda match: f"const {match[1]} = {_link(path.parent / match[2], modules)};", source)
        body = _EXPORT.sub(r"\1", body)
        modules[name] = f"{name} = (() => {{\n{body}return {{ {exported} }};\n}})();\n"
    return name


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


@dataclass(frozen=True)
class CheckerWritten(Result):
    """Every copy of one version of the page has the same `sha256`."""

    path: str
    sha256: str
    size: int


def write_checker(out: StrPath = "checker.html") -> CheckerWritten:
    """Write the page that checks a bundle in a browser. It needs no ledger and no key."""
    page = build_page()
    home = find(Path.cwd(), links=False)
    with destination(out, home.root if home else None) as stream:
        stream.write(page)
    return CheckerWritten(os.fspath(out), sha256(page), len(page))
