import pytest
from support import host


@pytest.fixture(scope="session")
def build():
    return host.build_dir()
