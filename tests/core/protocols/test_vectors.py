import json
import re

import pytest

from tests.core.protocols import vectors
from tests.vectors import FOLDER, texts


@pytest.mark.parametrize("path", sorted(vectors.FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_each_version_gives_what_it_gave_when_it_was_released(path):
    cases = list(vectors.cases(path))
    assert cases
    for given, version, expected in cases:
        assert vectors.result(path.stem, given, version) == expected, (version, given)


@pytest.mark.parametrize("path", sorted(vectors.NEWEST.glob("*.json")), ids=lambda path: path.stem)
def test_the_newest_versions_give_what_is_written_down(path):
    found = vectors.load(path)
    for case in found["cases"]:
        ((version, expected),) = case["gives"].items()
        assert vectors.result(path.stem, case["given"], int(version)) == expected, case["name"]
        assert vectors.meets(expected, case.get("expects", expected)), case["name"]
    for number, given, before in vectors.earlier(path.stem) if "earlier" in found else ():
        assert vectors.result(path.stem, given, 3) == found["earlier"].get(number, before), given


def test_the_fixed_texts_are_those_of_the_code():
    assert json.loads((FOLDER / "texts.json").read_text()) == texts.collect()


def test_each_text_that_the_specification_names_is_there():
    pages = "".join(path.read_text() for path in FOLDER.parent.glob("*.md"))
    named = set(re.findall(r"`([a-z]+\.[A-Z_]+)`", pages)) - {"prompt.NAME"}
    assert named and named <= texts.collect().keys()
