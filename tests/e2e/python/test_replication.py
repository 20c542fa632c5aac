"""Geo-replication between Geminga brokers."""

import http.server
import json
import socket
import ssl
import subprocess
import threading
import time

import pulsar
import pytest
from harness import (
    NAMESPACE,
    SHARED,
    TOPICS,
    Broker,
    drain,
    eventually,
    numbers,
    publish,
    publish_async,
    publish_while_killing,
    read_all,
    receive,
    subscribe,
    texts,
)
from pulsar.schema import AvroSchema, Integer, Record, String
from test_tls import certs, tls_settings  # noqa: F401


class Site(Broker):
    def __init__(self, folder, name, **settings):
        (folder / name).mkdir()
        super().__init__(folder / name, clusterName=name, **settings)
        self.name, self.clients = name, []

    def client(self, url=None):
        self.clients.append(super().client(url))
        return self.clients[-1]

    def cluster_data(self):
        return {"brokerServiceUrl": self.url, "serviceUrl": self.web_url}

    def replicator(self, other, topic="t"):
        return self.admin("GET", f"{TOPICS}/{topic}/stats")["replication"][other.name]

    def await_sent(self, *others):
        eventually(lambda: all(self.replicator(o)["replicationBacklog"] == 0 for o in others), 60)


@pytest.fixture
def sites(tmp_path):
    """Starts clusters that all know each other, and replicate public/default."""
    started = []

    def start(names="ab", **settings):
        started.extend(Site(tmp_path, name, **settings).start() for name in names)
        for site in started:
            for other in started:
                if other is not site:
                    site.admin("PUT", f"/admin/v2/clusters/{other.name}", other.cluster_data())
            site.admin("POST", "/admin/v2/tenants/public", {"allowedClusters": list(names)})
            site.admin("POST", f"{NAMESPACE}/replication", list(names))
        return started

    yield start
    for site in started:
        for client in site.clients:
            client.close()
        site.stop()


def test_three_clusters_get_each_message_once_and_intact(sites):
    everywhere = sites("abc")
    consumers = [subscribe(site.client()) for site in everywhere]
    for site in everywhere:
        producer = site.client().create_producer(
            "t", batching_enabled=True, compression_type=pulsar.CompressionType.LZ4
        )
        publish_async(
            producer,
            [site.name + n for n in numbers(50)],
            partition_key="k",
            properties={"from": site.name},
            event_timestamp=7,
        )
        producer.flush()
    for consumer in consumers:
        messages = receive(consumer, 150)
        assert drain(consumer) == []
        for name in "abc":
            own = [m for m in messages if m.properties()["from"] == name]
            assert texts(own) == [name + n for n in numbers(50)]
        assert {(m.partition_key(), m.event_timestamp()) for m in messages} == {("k", 7)}

    a, b, _ = everywhere
    stats = a.admin("GET", f"{TOPICS}/t/stats")
    assert list(stats["subscriptions"]) == ["s"]
    assert len(stats["publishers"]) == 1
    assert {key: a.replicator(b)[key] for key in ("connected", "msgOutCount", "msgInCount")} == {
        "connected": True,
        "msgOutCount": 50,
        "msgInCount": 50,
    }


def test_a_messages_own_list_of_clusters_is_honoured(sites):
    a, b, c = sites("abc")
    producer = a.client().create_producer("t")
    producer.send(b"local", disable_replication=True)
    producer.send(b"for c", replication_clusters=["c"])
    producer.send(b"for all")
    a.await_sent(b, c)
    assert texts(read_all(b.client())) == ["for all"]
    assert texts(read_all(c.client())) == ["for c", "for all"]


def test_partitions_are_created_and_grown_there(sites):
    a, b = sites(allowAutoTopicCreation="false")
    a.admin("PUT", f"{TOPICS}/p/partitions", 2)
    a.admin("POST", f"{TOPICS}/p/partitions", 3)
    a.admin("PUT", f"{TOPICS}/t")
    publish(a.client(), ["last"], "p-partition-2")
    publish(a.client(), ["plain"])
    eventually(lambda: a.replicator(b, "p-partition-2")["replicationBacklog"] == 0)
    a.await_sent(b)
    assert texts(read_all(b.client(), "p-partition-2")) == ["last"]
    assert texts(read_all(b.client())) == ["plain"]


@pytest.mark.parametrize(("name", "proxied"), [("%2E%2E", False), ("p", True)])
def test_neither_dots_nor_http_proxy_divert_the_creation(sites, name, proxied):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = f"http_proxy=http://127.0.0.1:{deaf.getsockname()[1]}"
        a, b = sites(wrapper=["env", "no_proxy=", proxy] if proxied else [])
        a.admin("PUT", f"{TOPICS}/{name}/partitions", 2)
        eventually(lambda: b.request("GET", f"{TOPICS}/{name}/partitioned-stats")[0] == 200)


def test_schemas_get_the_other_clusters_numbers_and_delays_hold(sites):
    class Other(Record):
        _avro_namespace = "n"

    class Order(Record):
        name = String(required_default=True)
        count = Integer(required_default=True)

    a, b = sites(schemaCompatibilityStrategy="ALWAYS_COMPATIBLE", isSchemaValidationEnforced="true")
    b.client().create_producer("t", schema=AvroSchema(Other))
    consumer = subscribe(b.client(), schema=AvroSchema(Order), consumer_type=SHARED)
    due = time.time() + 2
    a.client().create_producer("t", schema=AvroSchema(Order)).send(
        Order(name="tea", count=2), deliver_at=int(due * 1000)
    )
    message = consumer.receive(20_000)
    assert time.time() >= due - 0.01
    assert (message.value().name, message.value().count) == ("tea", 2)
    assert (
        len(b.admin("GET", "/admin/v2/schemas/public/default/t/schemas")["getSchemaResponses"]) == 2
    )


@pytest.mark.parametrize("victim", [0, 1])
def test_kills_lose_nothing_and_with_deduplication_double_nothing(sites, victim):
    both = a, b = sites(brokerDeduplicationEnabled="true")
    b.admin("PUT", f"{TOPICS}/t/subscription/s")
    publish_while_killing(a.client(), "t", both[victim], 6000, 0.05)
    a.await_sent(b)
    assert texts(drain(subscribe(b.client()))) == numbers(6000)


def test_a_backlog_waits_and_obeys_rate_ttl_and_quota(sites):
    a, b = sites()
    b.stop()
    publish(a.client(), ["stale"])
    eventually(lambda: "refused" in a.replicator(b).get("lastError", ""))
    assert (a.replicator(b)["connected"], a.replicator(b)["replicationBacklog"]) == (False, 1)

    a.admin("POST", f"{TOPICS}/t/backlogQuota", {"limitSize": 1, "policy": "producer_exception"})
    with pytest.raises(pulsar.ProducerBlockedQuotaExceededException):
        a.client().create_producer("t")
    a.admin("DELETE", f"{TOPICS}/t/backlogQuota")
    a.admin("POST", f"{TOPICS}/t/messageTTL?messageTTL=1")
    eventually(lambda: a.replicator(b)["msgExpiredCount"] == 1)
    a.admin("DELETE", f"{TOPICS}/t/messageTTL")

    a.admin("POST", f"{NAMESPACE}/replicatorDispatchRate", {"dispatchThrottlingRateInMsg": 5})
    publish(a.client(), numbers(11))
    start = time.monotonic()
    b.start()
    a.await_sent(b)
    assert time.monotonic() - start >= 1.9
    assert texts(read_all(b.client())) == numbers(11)

    a.admin("POST", f"{NAMESPACE}/replication", ["a"])
    assert list(a.admin("GET", f"{TOPICS}/t/internalStats")["cursors"]) == []


def test_the_last_error_goes_even_if_the_backlog_has_nothing_to_send(sites):
    a, b = sites()
    b.stop()
    a.client().create_producer("t").send(b"local", replication_clusters=["a"])
    eventually(lambda: "refused" in a.replicator(b).get("lastError", ""))
    assert a.replicator(b)["replicationBacklog"] == 1
    b.start()
    a.await_sent(b)
    assert "lastError" not in a.replicator(b)


def test_a_message_that_is_refused_holds_up_the_rest_until_it_fits(sites):
    a, b = sites()
    b.admin("PUT", f"{TOPICS}/t")
    b.admin("POST", f"{TOPICS}/t/maxMessageSize", 1000)
    publish(a.client(), ["x" * 2000])
    eventually(lambda: "Exceed maximum" in a.replicator(b).get("lastError", ""))
    publish(a.client(), ["behind"])
    b.admin("DELETE", f"{TOPICS}/t/maxMessageSize")
    a.await_sent(b)
    assert texts(read_all(b.client())) == ["x" * 2000, "behind"]


@pytest.mark.parametrize("auto_creation", ["true", "false"])
def test_a_service_url_is_enough(sites, auto_creation):
    a, b = sites(allowAutoTopicCreation=auto_creation)
    a.admin("POST", "/admin/v2/clusters/b", {"serviceUrl": b.web_url})
    a.admin("PUT", f"{TOPICS}/t")
    publish(a.client(), ["found"])
    a.await_sent(b)
    assert texts(read_all(b.client())) == ["found"]


def test_a_nul_in_a_property_or_key_arrives(sites):
    a, b = sites()
    options = {"properties": {"a\0b": "c\0d", "a": ""}, "partition_key": "k\0l"}
    for batching in False, True:
        a.client().create_producer("t", batching_enabled=batching).send(b"m", **options)
    a.await_sent(b)
    messages = read_all(b.client())
    assert [(m.properties()["a\0b"], m.partition_key()) for m in messages] == [("c\0d", "k\0l")] * 2


def test_non_persistent_topics_drop_what_cannot_go(sites):
    a, b = sites()
    topic, stats = (
        "non-persistent://public/default/t",
        "/admin/v2/non-persistent/public/default/t/stats",
    )
    consumer = b.client().subscribe(topic, "s")
    producer = a.client().create_producer(topic)
    eventually(lambda: a.admin("GET", stats)["replication"]["b"]["connected"])
    producer.send(b"across")
    assert texts(receive(consumer, 1)) == ["across"]
    b.stop()
    eventually(lambda: not a.admin("GET", stats)["replication"]["b"]["connected"])
    producer.send(b"dropped")
    assert a.admin("GET", stats)["replication"]["b"]["msgDropRate"] > 0


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_a_consumer_fails_over_with_a_replicated_subscription(sites, names):
    a, b, *_ = sites(names, replicatedSubscriptionsSnapshotFrequencyMillis=100)
    consumer = subscribe(a.client(), replicate_subscription_state_enabled=True)
    publish(a.client(), numbers(10))
    receive(consumer, 10, ack=True)

    def backlog_there():
        status, stats = b.request("GET", f"{TOPICS}/t/stats")
        return (
            status == 200
            and "s" in stats["subscriptions"]
            and stats["subscriptions"]["s"]["isReplicated"]
        )

    eventually(backlog_there)
    time.sleep(2)
    publish(a.client(), ["unread"])
    a.await_sent(b)
    consumer.close()
    assert texts(drain(subscribe(b.client()))) == ["unread"]
    assert texts(read_all(b.client())) == [*numbers(10), "unread"]


def test_a_login_is_not_redirected_out_of_tls(sites, certs):  # noqa: F811
    a, b = sites(**tls_settings(certs, brokerClientTrustCertsFilePath=certs / "ca.pem"))

    class Redirector(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(307)
            self.send_header("Location", b.web_url + self.path)
            self.send_header("Content-Length", "0")
            self.end_headers()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certs / "localhost.pem", certs / "localhost.key")
    with http.server.HTTPServer(("127.0.0.1", 0), Redirector) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        web = f"https://localhost:{server.server_port}"
        a.admin(
            "POST", "/admin/v2/clusters/b", {"brokerServiceUrlTls": b.url_tls, "serviceUrlTls": web}
        )
        a.admin("PUT", f"{TOPICS}/p/partitions", 1)
        refusals = ['Protocol "http" not supported', 'Protocol "http" disabled']
        eventually(lambda: any(words in a.log.read_text() for words in refusals))
    assert b.admin("GET", f"{TOPICS}/partitioned") == []


@pytest.mark.parametrize(
    ("plugin", "looked_up"),
    [("org.apache.pulsar.client.impl.auth.AuthenticationToken", False), ("token", True)],
)
def test_over_tls_with_a_token(tmp_path, certs, plugin, looked_up):  # noqa: F811
    key = "data:,0123456789abcdef0123456789abcdef"
    secured = tls_settings(
        certs,
        authenticationEnabled="true",
        authenticationProviders="token",
        tokenSecretKey=key,
        authorizationEnabled="true",
        superUserRoles="replicator,tester",
        anonymousUserRole="tester",
    )
    b = Site(tmp_path, "b", **secured).start()
    a = Site(tmp_path, "a", brokerClientTrustCertsFilePath=certs / "ca.pem").start()
    try:
        urls = json.loads(b.ready.read_text())
        token = tmp_path / "token"
        token.write_text("not a token")
        data = {
            "brokerServiceUrlTls": "" if looked_up else urls["brokerServiceUrlTls"],
            "serviceUrlTls": urls["webServiceUrlTls"],
            "authenticationPlugin": plugin,
            "authenticationParameters": f"file://{token}",
        }
        a.admin("PUT", "/admin/v2/clusters/b", data)
        a.admin("POST", "/admin/v2/tenants/public", {"allowedClusters": ["a", "b"]})
        a.admin("POST", f"{NAMESPACE}/replication", ["a", "b"])
        a.admin("PUT", f"{TOPICS}/p/partitions", 1)
        publish(a.client(), ["secret"], "p")
        eventually(
            lambda: "not hold a JWT" in a.replicator(b, "p-partition-0").get("lastError", "")
        )
        token.write_text("eyJ9.e30.forged")
        refusal = "401" if looked_up else "Authentication"
        eventually(lambda: refusal in a.replicator(b, "p-partition-0").get("lastError", ""))

        create = [b.binary, "tokens", "create", "--secret-key", key, "--subject", "replicator"]
        token.write_bytes(subprocess.check_output(create))
        eventually(lambda: a.replicator(b, "p-partition-0")["replicationBacklog"] == 0)
        assert b.admin("GET", f"{TOPICS}/p-partition-0/stats")["msgInCounter"] == 1
    finally:
        a.clients[0].close()
        a.stop()
        b.stop()


@pytest.mark.parametrize("key", ["brokerServiceUrlTls", "serviceUrlTls"])
def test_a_trusted_certificate_for_another_host_is_refused(tmp_path, certs, key):  # noqa: F811
    b = Site(tmp_path, "b", **tls_settings(certs)).start()
    a = Site(tmp_path, "a", brokerClientTrustCertsFilePath=certs / "ca.pem").start()
    try:
        url = b.url_tls if key == "brokerServiceUrlTls" else b.web_url_tls
        a.admin("PUT", "/admin/v2/clusters/b", {key: url.replace("localhost", "127.0.0.1")})
        a.admin("POST", "/admin/v2/tenants/public", {"allowedClusters": ["a", "b"]})
        a.admin("POST", f"{NAMESPACE}/replication", ["a", "b"])
        publish(a.client(), ["secret"])
        eventually(lambda: "match" in a.replicator(b, "t").get("lastError", ""))
        assert b.admin("GET", TOPICS) == []
    finally:
        a.clients[0].close()
        a.stop()
        b.stop()
