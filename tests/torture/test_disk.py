"""A real broker and the official client, on a disk that fills. It must be able to mount."""

import contextlib
import gzip
import os
import random
import signal
import subprocess
import time
import urllib.request

import pulsar
import pytest
from harness import BINARY, NAMESPACE, TOPICS, Broker, eventually, read_all, subscribe, texts
from offered import ROOT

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
    broker = Broker(disk.parent).start()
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
    """Of both files. The journal comes and goes."""
    size = (broker.data / "geminga.mdb").stat().st_size
    with contextlib.suppress(FileNotFoundError):
        size += (broker.data / "geminga.journal").stat().st_size
    return size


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

    def take(self, end, repeats=False):
        """A commit that fails loses its acknowledgements, so then messages may come again."""
        consumer = subscribe(self.client, self.topic)
        while self.taken < end:
            message = consumer.receive(20_000)
            if message.data() == self.payload(self.taken):
                self.taken += 1
            else:
                number = list(map(self.payload, range(self.sent))).index(message.data())
                assert repeats, f"Message {number} came in place of {self.taken}"
                assert number < self.taken
            consumer.acknowledge(message)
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
    assert "No space left" not in broker.log.read_text()


def test_a_full_disk_outlasts_a_crash(broker, client):
    feed = Feed(client, "t", [20_000])
    # What is on its way to the disk counts too, but not after a crash.
    while is_healthy(broker):
        fill(broker, [feed], 50)
        time.sleep(1)
    # The broker stops right at its reserve, and a start may count a few free pages more.
    (broker.data / "ballast").write_bytes(bytes(64 * 1024))
    confirmed = len(feed.results)
    broker.kill()
    broker.start()
    assert not is_healthy(broker)
    feed.take(confirmed)
    eventually(lambda: is_healthy(broker))


def take_the_rest(folder):
    """Fills the disk to its last byte, as another program might."""
    (folder / "ballast").touch()
    # The broker may give space back meanwhile.
    while os.statvfs(folder).f_bavail > 0:
        with contextlib.suppress(OSError), (folder / "ballast").open("ab", buffering=0) as ballast:
            while True:
                ballast.write(bytes(64 * 1024))


def test_a_disk_that_something_else_fills_is_served_and_consuming_makes_room(broker, client):
    feed = Feed(client, "t", [100_000])
    feed.send(300)
    eventually(feed.has_receipts)
    take_the_rest(broker.data)
    fill(broker, [feed], 10)
    broker.stop()
    confirmed = len(feed.results)
    take_the_rest(broker.data)
    broker.start()
    feed.send(10)
    feed.take(confirmed)
    eventually(feed.has_receipts)
    feed.take(feed.sent)


def test_a_disk_that_fills_under_a_commit_loses_nothing_and_stops_nothing(broker, client):
    broker.admin("POST", f"{NAMESPACE}/deduplication", True)
    feed = Feed(client, "t", [1_000_000])
    for _ in range(3):
        feed.send(12)
        take_the_rest(broker.data)
        feed.take(len(feed.results), repeats=True)
        (broker.data / "ballast").unlink()
        eventually(feed.has_receipts)
    feed.take(feed.sent, repeats=True)


def test_consumed_messages_give_way_to_new_ones(broker, client):
    feed = Feed(client, "t", [200_000])
    while feed.sent * 200_000 < 3 * DISK_MIB * MIB:
        feed.send(20)
        eventually(feed.has_receipts)
        feed.take(feed.sent)
    assert broker.admin("GET", f"{TOPICS}/t/stats")["storageSize"] > 8 * MIB


def test_many_small_topics_fill_the_disk_and_empty_it(broker, client):
    topics = [f"{TOPICS}/t{number}" for number in range(4000)]
    message = {"messages": [{"payload": "x" * 4200}]}
    taken = []
    for topic in topics:
        if broker.request("PUT", f"{topic}/subscription/s")[0] != 204:
            break
        if broker.request("POST", topic.replace("/admin/v2", "/topics"), message)[0] != 200:
            break
        taken.append(topic)
    assert 1500 < len(taken) < len(topics)
    broker.kill()
    broker.start()
    for topic in taken:
        assert broker.admin("GET", f"{topic}/stats")["subscriptions"]["s"]["msgBacklog"] == 1
        broker.admin("POST", f"{topic}/subscription/s/skip_all")
    feed = Feed(client, "t0", [500_000])
    feed.send(40)
    eventually(feed.has_receipts)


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


def test_an_init_file_waits_for_room_and_its_grants_do_not(broker, client, tmp_path):
    feed = Feed(client, "t", [200_000])
    fill(broker, [feed], 10)
    feed.producer.close()
    broker.stop()
    init = tmp_path / "init.yaml"
    init.write_text(
        "namespaces:\n"
        "  shop/new: {packages: {p: {path: init.yaml}}}\n"
        "  public/default: {grants: {app: [consume]}}\n"
        "topics: {shop/new/orders: {subscriptions: [s], messages: [first]}}\n"
    )
    broker.flags = ["--init", init]
    broker.start()
    assert broker.admin("GET", f"{NAMESPACE}/permissions") == {"app": ["consume"]}
    assert "shop" not in broker.admin("GET", "/admin/v2/tenants")

    broker.admin("POST", f"{TOPICS}/t/subscription/s/skip_all")
    eventually(lambda: "shop" in broker.admin("GET", "/admin/v2/tenants"))
    assert subscribe(client, "shop/new/orders").receive(20_000).data() == b"first"
    eventually(lambda: broker.admin("GET", "/admin/v3/packages/function/shop/new") == ["p"])


def test_offloading_makes_room_without_its_lag(broker, client, tmp_path):
    place = {"managedLedgerOffloadDriver": "filesystem", "fileSystemURI": f"file://{tmp_path}/cold"}
    broker.admin("POST", f"{NAMESPACE}/offloadPolicies", place)
    broker.admin("PUT", f"{NAMESPACE}/offloadThreshold", MIB)
    feed = Feed(client, "t", [200_000])
    while feed.sent * 200_000 < 2 * DISK_MIB * MIB:
        feed.send(20)
        eventually(feed.has_receipts)
    feed.take(feed.sent)


def test_a_migration_without_room_leaves_format_1_and_a_later_one_works(disk, monkeypatch):
    monkeypatch.chdir(disk.parent)  # The fixture offloads to the working folder.
    old = gzip.decompress((ROOT / "tests/fixtures/format-1/geminga.mdb.gz").read_bytes())
    (disk / "geminga.mdb").write_bytes(old)
    (disk / "geminga.mdb-lock").write_bytes(bytes(8192))
    take_the_rest(disk)
    broker = Broker(disk.parent)
    start = subprocess.run(broker.command(), capture_output=True, text=True, timeout=30)
    assert start.returncode == 1
    assert "The store is unchanged, and needs more room" in start.stderr
    assert store("check", broker).returncode == 0

    os.truncate(disk / "ballast", (disk / "ballast").stat().st_size - MIB)
    client = broker.start().client()
    try:
        assert texts(read_all(client, "recent")) == ["unfolded"]
    finally:
        client.close()
        broker.stop()
    assert store("check", broker).returncode == 0
