import pytest
from harness import RELEASE, Broker


def running(broker):
    yield broker.start()
    broker.stop()


@pytest.fixture
def broker(tmp_path):
    yield from running(Broker(tmp_path))


@pytest.fixture
def release_broker(tmp_path):
    """For questions of memory, which a sanitized build cannot answer."""
    yield from running(Broker(tmp_path, binary=RELEASE))


@pytest.fixture
def client(broker):
    client = broker.client()
    yield client
    client.close()
