"""A throw-away settings folder for a program, with the user's login in it and no more of theirs than is asked for."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def borrowed(own: Path, made: Path, logins: Iterable[str], others: Iterable[str]) -> Iterator[None]:
    """Make the folder `made`, with links to these entries of the user's `own`. No login is copied."""
    made.mkdir(mode=0o700, parents=True)
    # Resolved now, since `own` may itself be a folder in which the program can redirect a link.
    linked = {name: (own / name).resolve() for name in logins if (own / name).exists()}
    for name in {*linked, *others}:
        if (own / name).exists():
            (made / name).symlink_to(own / name)
    try:
        yield
    finally:
        # A program may renew its token by replacing the link, and the old token is then void.
        for name, login in linked.items():
            if not (made / name).is_symlink() and (made / name).is_file():
                login.write_bytes((made / name).read_bytes())


def entries(own: Path, but: Iterable[str]) -> list[str]:
    """List the names in a folder that match none of these patterns."""
    return [path.name for path in own.glob("*") if not any(map(path.match, but))]


def named(folder: Path, name: str) -> list[Path]:
    """Find the files of this name below a folder, as a program that follows links would."""
    found = (Path(below, name) for below, _, _ in os.walk(folder, followlinks=True))
    return sorted(path for path in found if path.is_file())
