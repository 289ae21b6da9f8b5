"""Every seed and every input that once failed, through its target, without atheris."""

import random

import pytest

from tests.fuzz import catalogue
from tests.fuzz.mutation import Mutator


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_seeds_and_regressions_hold(name):
    target = catalogue.load(name)
    assert {target.run(data) for data in target.inputs()} >= target.reaches
    for saved, data in catalogue.regressions(name).items():
        assert target.run(data) != "passed over", saved


def test_each_folder_of_regressions_has_a_target():
    assert {path.name for path in catalogue.REGRESSIONS.glob("*")} <= catalogue.NAMES.keys()


def test_mutations_get_past_the_parser():
    target = catalogue.load("manifests")
    seeds = target.inputs()
    mutator = Mutator(target, seeds, flip=lambda data, most: data[1:])
    mutants = {mutator.mutate(seeds[1], 4096, random.Random(seed)) for seed in range(200)}
    assert {target.run(data) for data in mutants if data[1:] not in [seed[1:] for seed in seeds]} == target.reaches
