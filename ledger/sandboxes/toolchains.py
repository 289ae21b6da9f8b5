"""Finding the tools that a project's code needs, so that a trial takes no flag.

Tools are asked where they lie from outside the checkout, since a project's files can tell one to run another program.
"""

import os
import posixpath
import shutil
import subprocess
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ledger.core.format import limits
from ledger.core.protocols.trials.tasks import File, Task
from ledger.sandboxes.local import CACHE, WARM
from ledger.store.files import read_or_none

_BUILD_SECONDS = 900.0
# What installing a Python project leaves beside its code.
_GENERATED = ("_version.py", "version.py", "*.cpython-*.so", "*.abi3.so")


@dataclass
class Toolchains:
    folders: list[Path] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    warm: list[Task] = field(default_factory=list)
    lent: dict[str, File] = field(default_factory=dict)


def find(files: Collection[str], checkout: Path | None) -> Toolchains:
    """`files` are those of a copy, whose top stands for `checkout`."""
    found = Toolchains()

    def holding(*names: str) -> list[str]:
        """The folders with such a file, from the top down."""
        folders = {posixpath.dirname(path) for path in files if posixpath.basename(path) in names}
        return sorted(folders, key=lambda it: (it.count("/") + bool(it), it))

    if any(path.endswith(".py") for path in files):
        found.folders += list(_python(checkout, ["", *holding("pyproject.toml", "setup.py", "requirements.txt")]))[:1]
        found.lent = _generated(checkout, holding("__init__.py"), files) if checkout else {}
    if any(path.endswith(("js", ".ts", ".tsx", ".jsx")) for path in files):
        installed = (
            checkout / it / "node_modules" for it in {"": 0} | dict.fromkeys(holding("package.json")) if checkout
        )
        found.folders += [it for it in installed if it.is_dir() and it.resolve().name == "node_modules"]
        found.folders += [it.parents[1] for it in map(Path, _ask("node", "-p", "process.execPath"))]
    if (crates := holding("Cargo.toml")) and (sysroot := _ask("rustc", "--print", "sysroot")):
        home = Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
        packages = [it for it in (home / "registry", home / "git") if it.is_dir()]
        found.folders += [Path(sysroot[0]), *packages]
        found.env |= {
            "CARGO_HOME": f"{CACHE}/cargo",
            "CARGO_TARGET_DIR": f"{CACHE}/target",
            "CARGO_NET_OFFLINE": "true",
        }
        script = 'mkdir -p "$CARGO_HOME"; for it; do ln -s "$it" "$CARGO_HOME"; done; cargo test --no-run'
        argv = ["sh", "-c", script, "sh", *(str(it.resolve()) for it in packages)]
        found.warm.append(Task(WARM, argv, _BUILD_SECONDS, {}, crates[0]))
    if (modules := holding("go.mod")) and len(go := _ask("go", "env", "GOROOT", "GOMODCACHE")) == 2:
        root, cache = (Path(it).resolve() for it in go)
        found.folders += [root, *[cache] * cache.is_dir()]
        found.env |= {"GOROOT": str(root), "GOCACHE": f"{CACHE}/go", "GOPROXY": "off", "GOTOOLCHAIN": "local"}
        found.env |= {"GOMODCACHE": str(cache)} if cache.is_dir() else {}
        found.warm.append(Task(WARM, ["go", "test", "-run", "^$", "./..."], _BUILD_SECONDS, {}, modules[0]))
    if holding("pom.xml") and (maven := shutil.which("mvn")):
        packages = [it.resolve() for it in [Path(os.path.expanduser("~/.m2/repository"))] if it.is_dir()]
        java = [Path(it) for it in [os.environ.get("JAVA_HOME", "")] if os.path.isfile(f"{it}/release")]
        found.folders += [*java, Path(maven).resolve().parents[1], *packages]
        found.env |= {"MAVEN_OPTS": f"-Dmaven.repo.local={packages[0]}"} if packages else {}
    # The sandbox shows the system's own anyway.
    found.folders = [it for it in found.folders if str(it) not in ("/", "/usr", "/usr/local")]
    return found


def _python(checkout: Path | None, projects: list[str]) -> Iterator[Path]:
    own = (checkout / folder / name for folder in projects for name in (".venv", "venv", "env") if checkout)
    yield from (it for it in own if (it / "pyvenv.cfg").is_file())
    yield from map(Path, _ask("python3", "-I", "-c", "import sys; print(sys.prefix)"))


def _generated(checkout: Path, packages: list[str], files: Collection[str]) -> dict[str, File]:
    paths = (path for package in packages for name in _GENERATED for path in (checkout / package).glob(name))
    plain = {path.relative_to(checkout).as_posix(): path for path in paths if path.resolve() == path}
    return {name: File(read_or_none(path, 64 * limits.MIB) or b"") for name, path in plain.items() if name not in files}


def _ask(*argv: str) -> list[str]:
    env = {**os.environ, "RUSTUP_AUTO_INSTALL": "0", "GOTOOLCHAIN": "local"}
    try:
        done = subprocess.run(argv, cwd="/", env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return []
    return [] if done.returncode else os.fsdecode(done.stdout).splitlines()
