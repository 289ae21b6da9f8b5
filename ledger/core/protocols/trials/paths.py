"""Where files lie in a copy, and which of them are tests."""

import re
from typing import Final

from ledger.core.format.patterns import below, joined, matches, named
from ledger.core.format.prior import CorpusFile, Frozen, Settings

TESTS: Final = (
    *("test/", "tests/", "__tests__/", "__snapshots__/", "spec/", "testdata/"),
    *("test.*", "tests.*", "test_*", "test-*", "*_test.*", "*_tests.*", "*.test.*", "*.spec.*", "*_spec.*"),
    *("*Test.*", "*Tests.*", "conftest.py", "pytest.ini", "jest.config.*", "vitest.config.*", ".mocharc*"),
)


def files(frozen: Frozen) -> dict[str, CorpusFile]:
    """Return the presented files and the support files, by their path in a copy."""
    folder = frozen.layout.corpus
    presented = {joined(folder, path): file for path, file in frozen.files.items()}
    return {**{file.path: file for file in frozen.manifest.support}, **presented}


def is_test(settings: Settings, corpus: str, path: str) -> bool:
    """`path` and the folder `corpus` are as in a copy."""
    if settings.verification and settings.verification.tests is not None:
        return named(settings.verification.tests, corpus, path)
    # A corpus that lies in a folder named `tests` is not all tests for that.
    return matches(TESTS, below(corpus, path) or path)


def imports(frozen: Frozen, quoted: str | None) -> str | None:
    """Return the folder in which Python finds the quoted package in a copy, unless the prior sets that up itself."""
    path = joined(frozen.layout.corpus, str(quoted))
    if frozen.settings.verification or not path.endswith(".py"):
        return None
    if source := re.match(r"(?:.*/)?src(?=/)", path):
        return source[0]
    folder = top = path.rpartition("/")[0]
    while top and f"{top}/__init__.py".removeprefix(f"{frozen.layout.corpus}/") in frozen.files:
        top = top.rpartition("/")[0]
    return top if top != folder else None
