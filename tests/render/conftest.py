import pytest

from tests.render import ledgers


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """Read only. It is `incomplete`: one run is open, and one is sealed."""
    return ledgers.record(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="session")
def site(sample, tmp_path_factory):
    """Its report, made by the operator."""
    out = tmp_path_factory.mktemp("site")
    assert sample.project.cli("report", "--out", out, env=sample.env).status == 0
    return out
