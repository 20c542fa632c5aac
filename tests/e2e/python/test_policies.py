"""The simulator has the exact figures. These show that real clients react as they should."""

import time

import pulsar
import pytest
from harness import (
    NAMESPACE,
    TOPICS,
    drain,
    eventually,
    numbers,
    publish,
    publish_async,
    read_all,
    receive,
    subscribe,
    texts,
)

KILOBYTES = [number.ljust(1000) for number in numbers(200)]


def test_expired_messages_leave_the_backlog_and_never_arrive(broker, client):
    subscribe(client).close()
    publish(client, numbers(5))
    broker.admin("POST", f"{TOPICS}/t/messageTTL?messageTTL=1")
    eventually(lambda: broker.subscription()["msgBacklog"] == 0)
    assert drain(subscribe(client)) == []


def test_one_expiry_request_after_an_unload_expires_all_and_only_the_old(broker, client):
    subscribe(client).close()
    publish(client, numbers(100))
    broker.admin("PUT", f"{TOPICS}/t/unload")
    for _ in range(3):
        broker.admin("POST", f"{TOPICS}/t/subscription/s/expireMessages/3600")
    assert broker.subscription()["msgBacklog"] == 100
    time.sleep(1.1)
    broker.admin("POST", f"{TOPICS}/t/subscription/s/expireMessages/1")
    assert broker.subscription()["msgBacklog"] == 0


def test_retention_keeps_the_newest_megabyte(broker, client):
    retention = {"retentionTimeInMinutes": -1, "retentionSizeInMB": 1}
    broker.admin("POST", f"{NAMESPACE}/retention", retention)
    sent = [number.ljust(100_000) for number in numbers(40)]
    publish(client, sent)
    eventually(lambda: broker.admin("GET", f"{TOPICS}/t/internalStats")["numberOfEntries"] == 11)
    assert texts(read_all(client)) == sent[-11:]


def test_a_held_producer_resumes_with_nothing_lost_or_reordered(broker, client):
    quota = {"limitSize": 20_000, "policy": "producer_request_hold"}
    broker.admin("POST", f"{NAMESPACE}/backlogQuota", quota)
    consumer = subscribe(client)
    results = publish_async(client.create_producer("t", send_timeout_millis=0), KILOBYTES)
    eventually(lambda: not broker.admin("GET", f"{TOPICS}/t/stats")["publishers"])
    eventually(lambda: len(results) == 20)
    assert broker.subscription()["msgBacklog"] == 20
    with pytest.raises(pulsar.PulsarException, match="BlockedQuotaExceededError"):
        client.create_producer("t")

    assert texts(receive(consumer, 200, ack=True) + drain(consumer)) == KILOBYTES
    eventually(lambda: results == [pulsar.Result.Ok] * 200)


def test_a_producer_over_an_exception_quota_is_told_and_recovers(broker, client):
    quota = {"limitSize": 2000, "policy": "producer_exception"}
    broker.admin("POST", f"{NAMESPACE}/backlogQuota", quota)
    consumer = subscribe(client)
    producer = client.create_producer("t")
    for text in KILOBYTES[:2]:
        producer.send(text.encode())
    with pytest.raises(pulsar.ProducerBlockedQuotaExceededException):
        producer.send(b"refused")

    receive(consumer, 2, ack=True)
    producer.send(b"admitted")
    assert texts(receive(consumer, 1)) == ["admitted"]


def test_an_age_quota_lets_go_once_the_backlog_is_drained(broker, client):
    quota = {"limitSize": -1, "limitTime": 2, "policy": "producer_exception"}
    broker.admin("POST", f"{NAMESPACE}/backlogQuota?backlogQuotaType=message_age", quota)
    broker.admin("PUT", f"{TOPICS}/t/partitions", 2)
    consumer = subscribe(client, consumer_type=pulsar.ConsumerType.KeyShared)
    publish(client, numbers(4))
    time.sleep(2.1)
    with pytest.raises(pulsar.ProducerBlockedQuotaExceededException):
        client.create_producer("t")

    receive(consumer, 4, ack=True)
    eventually(lambda: broker.admin("GET", f"{TOPICS}/t/partitioned-stats")["backlogSize"] == 0)
    assert len(publish(client, ["again"])) == 1


def test_a_dispatch_rate_counts_the_messages_inside_batches(broker, client):
    rate = {"dispatchThrottlingRateInMsg": 30, "ratePeriodInSecond": 3600}
    broker.admin("POST", f"{NAMESPACE}/subscriptionDispatchRate", rate)
    consumer = subscribe(client)
    producer = client.create_producer(
        "t", batching_enabled=True, batching_max_messages=10, batching_max_publish_delay_ms=10_000
    )
    publish_async(producer, numbers(300))
    assert texts(receive(consumer, 30) + drain(consumer)) == numbers(30)
    broker.admin("DELETE", f"{NAMESPACE}/subscriptionDispatchRate")
    assert texts(receive(consumer, 270)) == numbers(270, start=30)


def test_a_reconnecting_producer_puts_no_plain_topic_beside_a_partitioned_one(broker, client):
    producer = client.create_producer("x")
    broker.admin("POST", f"{NAMESPACE}/autoTopicCreation", {"allowAutoTopicCreation": False})
    broker.admin("DELETE", f"{TOPICS}/x?force=true")
    broker.admin("PUT", f"{TOPICS}/x/partitions", 3)
    creation = {
        "allowAutoTopicCreation": True,
        "topicType": "partitioned",
        "defaultNumPartitions": 3,
    }
    broker.admin("POST", f"{NAMESPACE}/autoTopicCreation", creation)
    time.sleep(1)
    assert broker.admin("GET", TOPICS) == client.get_topic_partitions("x")
    assert broker.request("PUT", f"{TOPICS}/x")[0] == 409
    assert len(client.get_topic_partitions("fresh")) == 3
    producer.close()


def test_an_emptied_namespace_can_go_and_comes_back_without_its_policies(broker, client):
    topic = "/admin/v2/persistent/acme/ns/t"
    for _ in range(10):
        broker.admin("PUT", "/admin/v2/tenants/acme", {"allowedClusters": ["standalone"]})
        broker.admin("PUT", "/admin/v2/namespaces/acme/ns")
        publish(client, ["a"], "acme/ns/t")
        assert broker.request("GET", f"{topic}/messageTTL") == (200, None)
        broker.admin("POST", f"{topic}/messageTTL?messageTTL=100")
        for path in (topic, "/admin/v2/namespaces/acme/ns", "/admin/v2/tenants/acme"):
            assert broker.request("DELETE", path) == (204, None)
