import pytest

from tests.render.exports import ledgers


@pytest.fixture
def made(tmp_path_factory):
    """Built inside the first test that asks, so that the environment is isolated as it is for any test."""
    return ledgers.build(tmp_path_factory.getbasetemp())
