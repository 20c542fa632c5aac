import pytest
from alone import Alone
from harness import Broker
from pipeline import Pipeline
from pulsar_admin import PulsarAdmin, start_shell
from samples import WORKER, build_samples


@pytest.fixture(scope="session", autouse=True)
def _samples(tmp_path_factory):
    build_samples(tmp_path_factory.mktemp("classes"))


@pytest.fixture(autouse=True)
def _worker_environment(monkeypatch):
    monkeypatch.setenv("GEMINGA_WORKER", str(WORKER))
    monkeypatch.setenv("PULSAR_MEM", "-Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1")


@pytest.fixture
def start_broker(tmp_path):
    """Starts a broker with its worker, and stops them however the test ends."""
    brokers = []

    def start(folder=tmp_path, flags=(), **settings):
        brokers.append(Broker(folder, flags=["--functions", *flags], **settings))
        return brokers[-1].start()

    yield start
    for broker in brokers:
        broker.stop()
        print(broker.log.read_text())


@pytest.fixture
def broker(start_broker):
    return start_broker()


@pytest.fixture
def client(broker):
    client = broker.client()
    yield client
    client.close()


@pytest.fixture(scope="session")
def shell():
    with start_shell() as process:
        yield process


@pytest.fixture
def admin(shell, broker):
    return PulsarAdmin(shell, broker)


@pytest.fixture
def alone(shell, tmp_path):
    alone = Alone(shell, tmp_path)
    yield alone
    alone.stop()


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline(tmp_path)
