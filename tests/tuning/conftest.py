import hosts
import pytest


@pytest.fixture
def laptop(tmp_path):
    with hosts.started(tmp_path) as found:
        yield found
