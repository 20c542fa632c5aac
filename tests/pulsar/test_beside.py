"""Geo-replication between Geminga and Pulsar, and Geminga's command line against Pulsar."""

import json
import subprocess
import time

import pulsar
import pytest
from compare import call, send
from harness import (
    BINARY,
    Broker,
    connect,
    drain,
    eventually,
    numbers,
    publish,
    publish_async,
    publish_while_killing,
    receive,
    subscribe,
    texts,
)
from pulsar.schema import AvroSchema, Integer, Record, String


class Site:
    def __init__(self, broker, cluster, namespace):
        self.broker, self.cluster = broker, cluster
        self.client = connect(broker.url)
        self.namespace = f"namespaces/{namespace}"
        self.topic, self.path = f"{namespace}/t", f"persistent/{namespace}/t"

    def admin(self, method, path, body=None):
        return call(self.broker.web_url, method, path, body)

    def read(self, path):
        reply = send(self.broker.web_url, "GET", f"/admin/v2/{self.path}{path}")
        return reply.body if reply.status == 200 else {}

    def await_sent(self, other):
        def backlog():
            return self.read("/stats")["replication"][other.cluster]["replicationBacklog"]

        eventually(lambda: backlog() == 0, 90)


@pytest.fixture
def sites(tmp_path, apache, shared_settings, unique):
    """Geminga and Pulsar, replicating a namespace of their own."""
    geminga = Broker(tmp_path, clusterName=unique, **shared_settings).start()
    both = Site(geminga, unique, f"{unique}/n"), Site(apache, "standalone", f"{unique}/n")
    clusters = [site.cluster for site in both]
    for site, other in both, both[::-1]:
        urls = {"serviceUrl": other.broker.web_url, "brokerServiceUrl": other.broker.url}
        site.admin("PUT", f"clusters/{other.cluster}", urls)
        site.admin("PUT", f"tenants/{unique}", {"allowedClusters": clusters})
        site.admin("PUT", site.namespace, {"replication_clusters": clusters})
    yield both
    for site in both:
        site.client.close()
    geminga.stop()
    both[1].admin("POST", f"{both[1].namespace}/replication", ["standalone"])


@pytest.fixture(params=["to_pulsar", "from_pulsar"])
def way(request, sites):
    """The source and the destination."""
    return sites if request.param == "to_pulsar" else sites[::-1]


def test_messages_and_batches_arrive_once_and_intact(sites):
    consumers = [subscribe(site.client, site.topic) for site in sites]
    for site in sites:
        options = {"partition_key": "k", "properties": {"from": site.cluster}, "event_timestamp": 7}
        for batching, start in (False, 0), (True, 50):
            producer = site.client.create_producer(
                site.topic, batching_enabled=batching, compression_type=pulsar.CompressionType.LZ4
            )
            publish_async(producer, numbers(50, start), **options)
            producer.flush()
    for consumer in consumers:
        messages = receive(consumer, 200)
        assert drain(consumer) == []
        for site in sites:
            own = [m for m in messages if m.properties()["from"] == site.cluster]
            assert texts(own) == numbers(100)
        assert {(m.partition_key(), m.event_timestamp()) for m in messages} == {("k", 7)}


def test_partitions_are_created_and_grown_there(way):
    source, destination = way
    for method, count in ("PUT", 2), ("POST", 3):
        source.admin(method, f"{source.path}/partitions", count)
        last = f"{source.topic}-partition-{count - 1}"
        publish(source.client, ["hello"], last)
        eventually(lambda n=count: destination.read("/partitions").get("partitions") == n)
        assert texts(receive(subscribe(destination.client, last), 1)) == ["hello"]


def test_a_schema_gets_the_other_clusters_number(way):
    class Other(Record):
        note = String()

    class Order(Record):
        name = String(required_default=True)
        count = Integer(required_default=True)

    source, destination = way
    for site in way:
        site.admin("PUT", f"{site.namespace}/schemaCompatibilityStrategy", "ALWAYS_COMPATIBLE")
    destination.client.create_producer(source.topic, schema=AvroSchema(Other))
    consumer = subscribe(destination.client, source.topic)
    source.client.create_producer(source.topic, schema=AvroSchema(Order)).send(
        Order(name="tea", count=2)
    )
    (message,) = receive(consumer, 1)
    assert message.data() == AvroSchema(Order).encode(Order(name="tea", count=2))
    version = message._message.int_schema_version()
    stored = destination.admin("GET", f"schemas/{source.topic}/schema/{version}")
    assert (version, json.loads(stored["data"])["name"]) == (1, "Order")


def test_a_chunked_message_arrives_whole(way):
    source, destination = way
    for site in way:
        site.admin("POST", f"{site.namespace}/deduplication", True)
    consumer = subscribe(destination.client, source.topic)
    producer = source.client.create_producer(source.topic, chunking_enabled=True)
    producer.send(b"x" * 12_000_000)
    producer.send(b"after")
    assert [len(m.data()) for m in receive(consumer, 2)] == [12_000_000, 5]


def test_a_refused_message_arrives_though_others_were_behind_it(way):
    source, destination = way
    for site in way:
        site.admin("POST", f"{site.namespace}/deduplication", True)
    consumer = subscribe(destination.client, source.topic)
    limit = f"{destination.path}/maxMessageSize"
    destination.admin("POST", limit, 1000)
    eventually(lambda: destination.read("/maxMessageSize") == 1000)
    publish(source.client, ["connected"], source.topic)
    assert texts(receive(consumer, 1)) == ["connected"]

    sent = ["0", "1" * 2000, "2", "3" * 2000, "4"]
    producer = source.client.create_producer(source.topic)
    publish_async(producer, sent)
    producer.flush()
    first = receive(consumer, 1)
    time.sleep(2)
    destination.admin("DELETE", limit)
    source.await_sent(destination)
    assert sorted(texts(first + receive(consumer, 4) + drain(consumer))) == sent


def test_pulsar_takes_new_messages_from_a_restored_geminga(sites):
    source, destination = sites
    destination.admin("POST", f"{destination.namespace}/deduplication", True)
    consumer = subscribe(destination.client, source.topic)
    subscribe(source.client, source.topic).close()
    store = source.broker.data / "geminga.mdb"
    source.broker.stop()
    backup = store.read_bytes()
    for words in ["a", "b"], ["c"]:
        store.write_bytes(backup)
        source.broker.start()
        publish(source.client, words, source.topic)
        assert texts(receive(consumer, len(words))) == words
        source.broker.stop()
    source.broker.start()


def test_kills_of_geminga_lose_nothing_and_double_nothing(sites, way):
    source, destination = way
    for site in sites:
        site.admin("POST", f"{site.namespace}/deduplication", True)
    subscribe(destination.client, source.topic).close()
    publish_while_killing(source.client, source.topic, sites[0].broker, 6000, 0.1)
    source.await_sent(destination)
    consumer = subscribe(destination.client, source.topic)
    assert texts(receive(consumer, 6000) + drain(consumer)) == numbers(6000)


def test_a_consumer_fails_over_with_a_replicated_subscription(way):
    source, destination = way
    consumer = subscribe(source.client, source.topic, replicate_subscription_state_enabled=True)
    producer = source.client.create_producer(source.topic)

    def followed():
        """The position there moves with snapshots, and those need traffic."""
        producer.send(b"read")
        receive(consumer, 1, ack=True)
        time.sleep(0.3)
        return destination.read("/stats").get("subscriptions", {}).get("s", {}).get("isReplicated")

    producer.send(b"first")
    receive(consumer, 1, ack=True)
    eventually(followed)
    consumer.close()
    producer.send(b"unread")
    source.await_sent(destination)
    *again, last = texts(drain(subscribe(destination.client, source.topic), 2000))
    assert last == "unread"
    assert "first" not in again


def test_the_command_line_works_against_pulsar(apache, unique):
    def run(*words):
        done = subprocess.run([BINARY, *words], capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def admin(line):
        return run("admin", "--admin-url", apache.web_url, *line.split())

    namespace, topic = f"public/{unique}", f"persistent://public/{unique}/t"
    admin(f"namespaces create {namespace}")
    admin(f"namespaces set-retention {namespace} --size 20G --time 1h")
    assert json.loads(admin(f"namespaces get-retention {namespace}")) == {
        "retentionTimeInMinutes": 60,
        "retentionSizeInMB": 20480,
    }
    admin(f"topics create-partitioned-topic {topic} -p 2")
    admin(f"topics create-subscription {topic} -s s")
    assert topic in admin(f"topics list-partitioned-topics {namespace}")
    run("client", "--url", apache.url, "produce", f"{topic}-partition-0", "-m", "one,two")
    assert json.loads(admin(f"topics partitioned-stats {topic}"))["msgInCounter"] == 2
    assert "one" in admin(f"topics peek-messages {topic}-partition-0 -s s -n 1")
    assert "two" in run("client", "--url", apache.url, "consume", topic, "-s", "s", "-n", "2")
    admin(f"topics delete-partitioned-topic {topic}")
    admin(f"namespaces delete {namespace}")


@pytest.mark.parametrize("kind", ["Exclusive", "Failover -n 2", "Shared -n 3", "Key_Shared -n 3"])
def test_perf_verifies_what_pulsar_delivers(apache, unique, tmp_path, kind):
    def perf(line):
        command = [BINARY, "perf", *line.split(), "--verify", "--json", "-u", apache.url, unique]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def summary(process):
        try:
            output = process.communicate(timeout=60)[0]
        finally:
            process.kill()
        assert process.returncode == 0
        return json.loads(output)

    consumer = perf(f"consume -sp Earliest -m 3000 -st {kind} --ready-file {tmp_path / 'ready'}")
    eventually((tmp_path / "ready").exists)
    summary(perf("produce -r 0 -m 3000 -n 2 -bm 5 -mk random"))
    assert summary(consumer)["verified"] == {"producers": 2, "payloads": 3000, "earlier": 0}
