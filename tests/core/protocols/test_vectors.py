import pytest

from tests.core.protocols import vectors


@pytest.mark.parametrize("path", sorted(vectors.FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_each_version_gives_what_it_gave_when_it_was_released(path):
    cases = list(vectors.cases(path))
    assert cases
    for given, version, expected in cases:
        assert vectors.result(path.stem, given, version) == expected, (version, given)
