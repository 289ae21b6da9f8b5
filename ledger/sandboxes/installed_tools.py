"""Making tools that were installed for a checkout work on its copy."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ledger.core.format import limits
from ledger.core.trials.task import File, Task
from ledger.sandboxes.base import Options
from ledger.storage.files import read_or_none

_SITE = "lib*/*/site-packages"
# Tools write here, and a toolchain is read-only.
_CACHES = (".cache", ".vite")


def tool_links(options: Options, files: Mapping[str, File]) -> dict[str, File]:
    """Return links that put a `.venv` or a `node_modules` at its usual place in the copy."""
    links: dict[str, File] = {}
    for folder in options.toolchain if options.checkout else ():
        inside = folder.is_relative_to(str(options.checkout)) and folder != options.checkout
        if not inside and folder.name != "node_modules":
            continue
        place = folder.relative_to(str(options.checkout)).as_posix() if inside else folder.name
        if not any(f"{path}/".startswith(f"{place}/") or place.startswith(f"{path}/") for path in (*files, *links)):
            names = [name for name in os.listdir(folder) if not name.startswith(_CACHES)]
            links |= {f"{place}/{name}": File(os.fsencode(folder / name), link=True) for name in names}
    return links


def environment(options: Options, task: Task, copy: Path, seen_at: Path) -> dict[str, str]:
    """Return the task's variables, with the copy on `PYTHONPATH` wherever an editable install has the checkout."""
    folders = dict.fromkeys(
        str(seen_at / folder.relative_to(top))
        for tools in options.toolchain
        if options.checkout
        for folder in _editable(tools)
        # A reader's clone may borrow the environment of another checkout.
        if (top := next((it for it in (options.checkout, tools.parent) if folder.is_relative_to(it)), None))
        and not folder.is_relative_to(tools)
        and (copy / folder.relative_to(top)).is_dir()
    )
    path = os.pathsep.join(filter(None, (task.env.get("PYTHONPATH"), *folders)))
    return {**task.env, "PYTHONPATH": path} if path else dict(task.env)


def _editable(environment: Path) -> Iterator[Path]:
    """Yield the folders that a virtual environment imports from: those in `.pth` files, and those of import hooks."""
    for file in sorted(environment.glob(f"{_SITE}/*.pth")):
        yield from (Path(os.path.realpath(line)) for line in _text(file).splitlines() if line.startswith("/"))
    for file in sorted(environment.glob(f"{_SITE}/_*editable*.py")):
        for module, target in re.findall(r"""['"]([\w.]+)['"][:,] ['"](/[^'"]+)['"]""", _text(file)):
            parents = Path(os.path.realpath(target.removesuffix("/__init__.py"))).parents
            yield from parents[module.count(".") :][:1]


def _text(file: Path) -> str:
    return os.fsdecode(read_or_none(file, limits.MIB) or b"")
