"""The mutation runner's tables keep up with the code. This runs no mutant."""

import pytest

from tests.mutation import parts


def test_every_module_of_the_core_is_in_a_part():
    mutated = [module for part in parts.TESTS for module in parts.modules(part)]
    assert {parts.CORE / module for module in (*mutated, *parts.LEFT_OUT)} == set(parts.CORE.rglob("*.py"))
    assert {path.stem for path in parts.LISTS.iterdir()} <= set(parts.TESTS)


@pytest.mark.parametrize("part", parts.TESTS)
def test_the_tests_of_a_part_exist(part):
    assert [path for path in parts.TESTS[part] if not (parts.ROOT / path.partition("::")[0]).exists()] == []


@pytest.mark.parametrize("part", parts.TESTS)
def test_each_explained_mutant_exists_and_is_listed_once(part):
    listed = parts.explained(part)
    modules = {name.split()[0] for name in listed} & set(parts.modules(part))
    assert set(listed) - {name for module in modules for name in parts.names(module)} == set()
    assert len(set(listed)) == len(listed)
