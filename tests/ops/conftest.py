import pytest

from torchkiln import ops


@pytest.fixture(scope="session")
def catalog():
    return ops.current_catalog()
