"""Write the manual's pages of commands and codes. Run it after changing either: `make schemas`."""

import textwrap
import tomllib
from collections import Counter
from pathlib import Path

import typer

from ledger import wording
from ledger.cli import app

HERE = Path(__file__).resolve().parent
FOLDER = HERE.parent / "docs" / "reference"
_NOTE = "<!-- `make schemas` writes this page from {}. -->"
# An option or argument that so many commands take is described once.
_SHARED_FROM = 3
_EVERYWHERE = ("-C", "--json")


def _wrapped(text, indent=""):
    return textwrap.fill(text, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _items(pairs):
    return "\n".join(_wrapped(f"- {name}: {text}", "  ") for name, text in pairs)


def _spans(words, between=", "):
    return between.join(f"`{word}`" for word in words)


def _leaves(command, name):
    below = getattr(command, "commands", None)
    if below is None:
        yield name, command
    for word, other in (below or {}).items():
        yield from _leaves(other, f"{name} {word}")


def _parameters(command, kind):
    return [it for it in command.params if it.param_type_name == kind]


def _flag(option):
    return " ".join(filter(None, ("/".join(option.opts), option.metavar)))


def _option(option):
    default = f" Default: {option.default}." if option.default else ""
    return f"`{_flag(option)}{'...' * option.multiple}`", option.help + default


def _described(parameter):
    if parameter.param_type_name == "option":
        return _option(parameter)
    name = parameter.metavar
    return f"`{name.replace('[', '').replace(']', '')}`", parameter.help


def _argument(argument):
    name = argument.metavar
    return name if argument.required or "[" in name else f"[{name}]"


def _command(name, command, shared):
    arguments, options = _parameters(command, "argument"), _parameters(command, "option")
    usage = [name, *(_flag(it) for it in options if it.required), *map(_argument, arguments)]
    own = [it for it in map(_described, (*arguments, *options)) if it not in shared]
    common = sorted(it.opts[0] for it in options if _option(it) in shared and it.opts[0] not in _EVERYWHERE)
    also = f" Shared: `{' '.join(common)}`." if common else ""
    yield f"### {name.removeprefix('ledger ')}"
    yield _wrapped(f"`{' '.join(usage)}`: {command.help}{also}")
    yield _items(own)


def commands():
    root = typer.main.get_command(app.build())
    leaves = dict(_leaves(root, "ledger"))
    uses = Counter(_described(it) for command in leaves.values() for it in command.params)
    shared = sorted(option for option, number in uses.items() if number >= _SHARED_FROM)
    rootless = [name[7:] for name, it in leaves.items() if not any("-C" in option.opts for option in it.params)]
    yield "# Commands"
    yield _NOTE.format("the command line's own help")
    yield _wrapped(
        "`ledger scan --help` prints one command's part of this page. An option that ends in `...` can be repeated. "
        "[Codes](codes.md) has the exit statuses."
    )
    yield _items(_option(it) for it in root.params if _option(it) not in shared)
    yield "## Shared options and arguments"
    yield _wrapped(f"Every command takes `--json`, and all but {_spans(rootless, ' and ')} take `-C`.")
    yield _items(shared)
    for panel, modules in app.COMMANDS.items():
        yield f"## {panel}"
        for word in " ".join(modules.values()).split():
            for name, command in _leaves(root.commands[word], f"ledger {word}"):
                yield from _command(name, command, shared)


def codes():
    data = tomllib.loads((HERE / "codes.toml").read_text(encoding="utf-8"))
    yield "# Codes and exit statuses"
    yield _NOTE.format("tests/codes.toml and ledger/wording.py")
    yield data["introduction"].strip()
    for section in data["section"]:
        meanings = section.get("codes") or getattr(wording, section["table"])
        yield f"## {section['title']}"
        yield _wrapped(section["about"])
        yield _items((_spans(names.split()), text) for names, text in meanings.items())


def generate():
    return {f"{page.__name__}.md": "\n\n".join(filter(None, page())) + "\n" for page in (commands, codes)}


if __name__ == "__main__":
    for name, text in generate().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
