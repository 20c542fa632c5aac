import pytest
from harness import Broker


@pytest.fixture
def start_broker(tmp_path):
    """Starts one broker with the given options, and stops it however the test ends."""
    brokers = []

    def start(**options):
        brokers.append(Broker(tmp_path, **options).start())
        return brokers[-1]

    yield start
    for broker in brokers:
        broker.stop()


@pytest.fixture
def broker(start_broker):
    return start_broker()


@pytest.fixture
def client(broker):
    client = broker.client()
    yield client
    client.close()
