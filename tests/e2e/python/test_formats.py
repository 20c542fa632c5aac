"""What the broker writes for other tools, read by those tools' own parsers."""

import urllib.parse
import urllib.request

import openapi_spec_validator
from harness import NAMESPACE, TOPICS, publish, subscribe
from prometheus_client.parser import text_string_to_metric_families


def scrape(broker):
    """Returns a function that finds a sample by its name and labels."""
    with urllib.request.urlopen(broker.web_url + "/metrics") as response:
        families = list(text_string_to_metric_families(response.read().decode()))
    assert {family.type for family in families} == {"counter", "gauge", "summary"}
    assert len({family.name for family in families}) == len(families)
    samples = [sample for family in families for sample in family.samples]
    values = {(sample.name, frozenset(sample.labels.items())): sample.value for sample in samples}
    assert len(values) == len(samples)

    def value(name, **labels):
        return values[name, frozenset({"cluster": "standalone", **labels}.items())]

    return value


def test_prometheus_reads_the_metrics(broker, client):
    awkward = 'a "b" \\ é'
    broker.admin("POST", f"{NAMESPACE}/allowedTopicPropertyKeysForMetrics", ["team"])
    broker.admin("PUT", f"{TOPICS}/t", {"team": "two\nlines"})
    broker.admin("PUT", f"{TOPICS}/t/subscription/{urllib.parse.quote(awkward)}")
    broker.admin("PUT", f"{TOPICS}/p/partitions", 2)
    subscribe(client, "p")
    publish(client, ["a", "b", "c"])

    value = scrape(broker)
    topic = {"namespace": "public/default", "topic": "persistent://public/default/t"}
    topic["team"] = "two\nlines"
    assert value("pulsar_in_messages_total", **topic) == 3
    assert value("pulsar_subscription_back_log", **topic, subscription=awkward) == 3
    assert value("pulsar_topics_count", namespace="public/default") == 3
    assert value("pulsar_broker_consumers_count") == 2


def test_a_replicator_is_measured_apart_from_subscriptions(broker, client):
    broker.admin("PUT", "/admin/v2/clusters/west", {})
    broker.admin("POST", "/admin/v2/tenants/public", {"allowedClusters": ["standalone", "west"]})
    broker.admin("POST", f"{NAMESPACE}/replication", ["standalone", "west"])
    publish(client, ["a", "b"])
    assert broker.request("POST", f"{NAMESPACE}/unsubscribe/pulsar.repl.west")[0] == 412

    value = scrape(broker)
    topic = {"namespace": "public/default", "topic": "persistent://public/default/t"}
    assert value("pulsar_replication_backlog", **topic, remote_cluster="west") == 2
    assert value("pulsar_replication_disconnected_count", **topic, remote_cluster="west") == 1
    assert value("pulsar_subscriptions_count", **topic) == 0
    assert value("pulsar_consumers_count", **topic) == 0


def test_the_openapi_document_is_valid(broker):
    document = broker.admin("GET", "/geminga/v1/openapi.json")
    openapi_spec_validator.validate(document)
    assert "/admin/v2/tenants/{tenant}" in document["paths"]
