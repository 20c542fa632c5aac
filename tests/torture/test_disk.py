"""A real broker and the official client, on a disk that fills. It must be able to mount."""

import os
import random
import signal
import subprocess
import urllib.request

import pulsar
import pytest
from harness import BINARY, TOPICS, Broker, eventually, subscribe

MIB = 1 << 20
DISK_MIB = 64


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MIB}m", "none", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def broker(disk):
    broker = Broker(disk.parent, consumedMessageGraceSeconds=0).start()
    yield broker
    broker.stop()
    assert store("check", broker).returncode == 0


@pytest.fixture
def client(broker):
    client = broker.client(operation_timeout_seconds=3)
    yield client
    client.close()


def store(verb, broker, *flags):
    return subprocess.run(
        [BINARY, "store", verb, "--data-dir", broker.data, *flags], capture_output=True, text=True
    )


def file_size(broker):
    return (broker.data / "geminga.mdb").stat().st_size


def is_healthy(broker):
    try:
        with urllib.request.urlopen(broker.web_url + "/admin/v2/brokers/health"):
            return True
    except OSError:
        return False


class Feed:
    """Numbered messages to one topic, with a subscription that must get all that were confirmed."""

    def __init__(self, client, topic, sizes):
        self.client, self.topic, self.sizes = client, topic, sizes
        self.sent = self.taken = 0
        self.results = []
        subscribe(client, topic).close()
        self.producer = client.create_producer(topic, send_timeout_millis=0, batching_enabled=False)

    def payload(self, number):
        dice = random.Random(number)
        return dice.randbytes(dice.choice(self.sizes))

    def send(self, count):
        for _ in range(count):
            self.producer.send_async(
                self.payload(self.sent), lambda result, _: self.results.append(result)
            )
            self.sent += 1

    def has_receipts(self):
        assert set(self.results) <= {pulsar.Result.Ok}
        return len(self.results) == self.sent

    def take(self, end):
        consumer = subscribe(self.client, self.topic)
        while self.taken < end:
            message = consumer.receive(20_000)
            assert message.data() == self.payload(self.taken)
            consumer.acknowledge(message)
            self.taken += 1
        consumer.close()


def fill(broker, feeds, count):
    """Sends until the broker holds the producers back."""
    while is_healthy(broker):
        for feed in feeds:
            feed.send(count)
        eventually(lambda: all(feed.has_receipts() for feed in feeds) or not is_healthy(broker))


def test_producers_wait_and_go_on_once_a_consumer_has_made_room(broker, client):
    feed = Feed(client, "t", [100, 3000, 70_000, 200_000])
    fill(broker, [feed], 20)
    assert file_size(broker) > DISK_MIB * MIB // 2
    feed.send(5)
    with pytest.raises((pulsar.ProducerBlockedQuotaExceededError, pulsar.Timeout)):
        client.create_producer("t")
    assert not feed.has_receipts()

    status, reply = broker.request("PUT", f"{TOPICS}/new")
    assert (status, reply["reason"]) == (500, "The broker's disk is nearly full")
    assert broker.subscription()["msgBacklog"] == len(feed.results)

    feed.take(len(feed.results))
    eventually(feed.has_receipts)
    feed.take(feed.sent)


def test_deleting_a_topic_makes_room_again_and_again(broker, client):
    bystander = Feed(client, "bystander", [1000])
    for life in range(3):
        flood = Feed(client, f"flood{life}", [500_000])
        fill(broker, [flood], 4)
        bystander.send(3)
        flood.producer.close()
        broker.admin("DELETE", f"{TOPICS}/flood{life}?force=true")
        eventually(lambda: bystander.has_receipts() and is_healthy(broker))
    bystander.take(bystander.sent)


def test_a_full_disk_outlasts_a_crash(broker, client):
    feed = Feed(client, "t", [20_000])
    fill(broker, [feed], 50)
    confirmed = len(feed.results)
    broker.kill()
    broker.start()
    assert not is_healthy(broker)
    feed.take(confirmed)
    eventually(lambda: is_healthy(broker))


def test_a_disk_that_something_else_fills_costs_nothing_that_was_confirmed(broker, client):
    feed = Feed(client, "t", [100_000])
    feed.send(10)
    eventually(feed.has_receipts)
    room = os.statvfs(broker.data)
    (broker.data / "ballast").write_bytes(bytes(room.f_bavail * room.f_frsize))
    feed.send(10)
    # It holds the producer if it notices before it has to write, and otherwise it stops.
    eventually(lambda: not is_healthy(broker))
    assert not feed.has_receipts()
    broker.process.kill()
    assert broker.process.wait() == -signal.SIGKILL or "Cannot write to" in broker.log.read_text()
    broker.start()
    (broker.data / "ballast").unlink()
    eventually(feed.has_receipts)
    feed.take(feed.sent)


def test_space_is_reused_under_steady_load_and_can_be_given_back(broker, client):
    feeds = [Feed(client, f"t{n}", [50, 2100, 4100, 20_000, 150_000]) for n in range(4)]
    sizes = []
    for _ in range(40):
        for feed in feeds:
            feed.send(40)
        for feed in feeds:
            feed.take(feed.sent)
            broker.admin("POST", f"{TOPICS}/{feed.topic}/trim")
        sizes.append(file_size(broker))
    # Over three disks' worth has gone through.
    assert sizes[-1] < DISK_MIB * MIB // 2
    assert sizes[-1] < 1.5 * sizes[len(sizes) // 4]

    broker.stop()
    assert store("compact", broker).returncode == 0
    assert file_size(broker) < MIB
    broker.start()


def test_a_slow_backup_holds_producers_and_a_killed_one_holds_nothing(broker, client, tmp_path):
    feed = Feed(client, "t", [200_000])
    feed.send(100)
    eventually(feed.has_receipts)

    def pins_the_store(backup):
        backup.send_signal(signal.SIGSTOP)
        if (tmp_path / "backup/geminga.mdb.draft").exists():
            return True
        backup.send_signal(signal.SIGCONT)
        assert backup.poll() is None
        return False

    command = [BINARY, "store", "backup", "--data-dir", broker.data, "--to", tmp_path / "backup"]
    with subprocess.Popen(command) as backup:
        try:
            while not pins_the_store(backup):
                os.sched_yield()
            while is_healthy(broker):
                feed.send(10)
                eventually(lambda: feed.has_receipts() or not is_healthy(broker))
                feed.take(len(feed.results))
                broker.admin("POST", f"{TOPICS}/t/trim")
            assert broker.process.poll() is None
        finally:
            backup.kill()
    feed.send(200)
    eventually(lambda: len(feed.results) > feed.sent - 100)
    feed.take(len(feed.results))
    eventually(feed.has_receipts)
