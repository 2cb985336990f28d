import pytest

from tests.report.support import copy_of_sweep


@pytest.fixture
def sweep(tmp_path_factory, tmp_path):
    return copy_of_sweep(tmp_path_factory, tmp_path / "sweep")
