"""Sends the same admin requests to Geminga and to Pulsar. An unlisted difference fails."""

import contextlib
import itertools
import json
import re
import socket
import struct
from collections.abc import Iterable, Iterator
from string import Template

import pulsar
import pytest
from compare import call, differences, read_lines, read_list, send
from harness import Broker, connect, publish_async, subscribe

# Topics first, since Pulsar cannot remove some of the namespace's policies that they inherit.
ROOTS = {
    "/admin/v2/{domain}/{tenant}/{namespace}/{topic}": "$T",
    "/admin/v2/namespaces/{tenant}/{namespace}": "$NS",
}
# What a parameter is in a request that is made from the OpenAPI document, where not 1.
PARAMETERS = {
    "type": "sink",
    "domain": "persistent",
    "bundle": "$BUNDLE",
    "broker": "$BROKER",
    "role": "bob",
}
KINDS_OF_TOPIC = (
    ("persistent", "plain", ""),
    ("persistent", "parted", "/partitions 2"),
    ("non-persistent", "fleeting", ""),
)
OPENAPI = "/geminga/v1/openapi.json"
# The other tests still need Pulsar.
NEVER_SENT = {("POST", "/admin/v2/brokers/shutdown")}
# Geminga's own routes, its console, those that answer with an upgrade, and those that it forwards.
NOT_COMPARED = re.compile(
    r"/(geminga/|console/|ws/|$|admin/v[23]/(functions|sources?|sinks?|worker|worker-stats)/)"
)
SINCE_PULSAR_5 = re.compile(
    r"^/admin/v2/(scalable|segments)/|/scalableTopicAutoScalePolicy$|/clearSubscriptionBacklog/"
)


class Side:
    """One of the two brokers, and what the names in a request stand for there."""

    def __init__(self, broker, unique, deaf):
        self.broker, self.client = broker, None
        self.names = {
            "C": unique,
            "TXN": "/admin/v3/transactions",
            "BUNDLE": "0x00000000_0x40000000",
            "BROKER": call(broker.web_url, "GET", "brokers/leaderBroker")["brokerId"],
            "DEAF": deaf,
        }
        self.use_tenant(unique)

    def use_another_tenant(self):
        self.use_tenant(self.names["TENANT"] + "-other")

    def use_tenant(self, tenant):
        n = f"{tenant}/n"
        self.names |= {
            "TENANT": tenant,
            "N": n,
            "NS": f"namespaces/{n}",
            "T": f"persistent/{n}/t",
            "S": f"persistent/{n}/t/subscription/s",
            "P": f"persistent/{n}/p",
            "NP": f"non-persistent/{n}/np",
            "MISSING": f"persistent/{n}/missing",
            "SCHEMA": f"schemas/{n}/t",
            "CODE": f"/admin/v3/packages/function/{n}",
            "SCALABLE": f"scalable/{n}",
            "X": f"scalable/{n}/x",
            "SEGMENT": f"segments/{n}/s/0000-ffff-0",
        }

    def path(self, text):
        path = Template(text).substitute(self.names)
        return path if path.startswith("/") else f"/admin/v2/{path}"

    def send(self, method, path, body=None):
        body = body and Template(body).substitute(self.names)
        return send(self.broker.web_url, method, self.path(path), body)

    def connect(self):
        """Five messages and a batch on each topic, and a consumer of each type."""
        self.client, self.held, n = connect(self.broker.url), [], self.names["N"]
        for topic in f"{n}/p", f"non-persistent://{n}/np", f"{n}/t":
            for kind in "Shared", "KeyShared", "Failover", "Exclusive":
                consumer_type = getattr(pulsar.ConsumerType, kind)
                self.held.append(
                    subscribe(self.client, topic, kind.lower(), consumer_type=consumer_type)
                )
            producer = self.client.create_producer(topic)
            for i in range(5):
                sent = producer.send(b"m%d" % i, {"a": "1"}, partition_key="k", event_timestamp=7)
            batcher = self.client.create_producer(
                topic, batching_enabled=True, batching_max_publish_delay_ms=60_000
            )
            publish_async(batcher, ["x", "y"], partition_key="k")
            batcher.flush()
            self.held += [producer, batcher]
        self.names["LEDGER"] = sent.ledger_id()

    def load_coordinator(self):
        """Pulsar does so for a TC_CLIENT_CONNECT_REQUEST, which the Python client cannot send."""
        connect_v19, request_for_0 = "0802 1205 0a0178 2013", "083e f20304 0801 1000"
        port = int(self.broker.url.rsplit(":", 1)[1])
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            for command in map(bytes.fromhex, (connect_v19, request_for_0)):
                connection.sendall(struct.pack(">II", len(command) + 4, len(command)) + command)
                assert connection.recv(4096)

    def disconnect(self):
        if self.client:
            self.client.close()
        self.client = None


def operations(document, of_pulsar_5=False):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            compared = "501" not in operation["responses"] and not NOT_COMPARED.match(path)
            if compared and bool(SINCE_PULSAR_5.search(path)) == of_pulsar_5:
                yield method.upper(), path, operation


def policy_requests(document):
    """Each policy at each level: unset, set, in force and removed."""
    yield "! use_another_tenant"
    yield 'PUT tenants/$TENANT {"allowedClusters":["standalone"]}'
    yield from ("PUT $NS", "PUT $T", "PUT $T/subscription/s")
    for root, name in ROOTS.items():
        policies = {}
        for method, path, operation in operations(document):
            if "x-policy" in operation and path.startswith(root) and "resourcegroup" not in path:
                step = method if method in ("GET", "DELETE") else "SET"
                steps = policies.setdefault(operation["x-policy"], {})
                steps[step] = f"{method} {path.replace(root, name)}"
                if step == "SET":
                    steps[step] += example(operation)
        for steps in policies.values():
            read = f"={steps['GET']}"
            applied = [f"{read}?applied=true #{when}" for when in ("unset", "set") if name == "$T"]
            yield from (f"{read} #unset", *applied[:1], steps["SET"], f"{read} #set", *applied[1:])
            yield from (steps["DELETE"], f"{read} #removed")


def fill(method: str, path: str, operation: dict, **names: str) -> str:
    values = PARAMETERS | {"tenant": "$TENANT", "namespace": "n"} | names
    path = re.sub(r"{(\w+)}", lambda name: values.get(name[1], "1"), path)
    return f"{method} {path.removeprefix('/admin/v2/')}{example(operation)}"


def misdirected_requests(document: dict) -> Iterator[str]:
    """Each route, aimed at what is missing and at each kind of topic. A route that goes wrong may
    create or delete its topic, so each request has its own."""
    numbers = itertools.count()
    for route in operations(document):
        method, path, operation = route
        if "{cluster}" in path and (method, path) != ("PUT", "/admin/v2/clusters/{cluster}"):
            yield fill(*route, cluster="nowhere")
        if "{namespace}" in path and route[:2] != ("PUT", list(ROOTS)[1]):
            yield fill(*route, namespace="absent", topic="t")
        if "{topic}" not in path:
            continue
        yield fill(*route, topic=f"missing{next(numbers)}", subscription="s")
        if "x-policy" in operation:
            continue
        for domain, kind, creation in KINDS_OF_TOPIC:
            if domain == "persistent" or "{domain}" in path:
                topic = f"{kind}{next(numbers)}"
                yield f"PUT {domain}/$N/{topic}{creation}"
                yield fill(*route, domain=domain, topic=topic, subscription="none")


def negative_policies(document: dict) -> Iterator[str]:
    """Each policy that is one number, set to -2."""
    for method, path, operation in operations(document):
        if "x-policy" in operation and method in ("PUT", "POST"):
            line, count = re.subn(r"(?<=[ =])\d+$", "-2", fill(method, path, operation, topic="t"))
            if count:
                yield line


def example(operation):
    for parameter in operation.get("parameters", []):
        if parameter["in"] == "query" and parameter["schema"]["type"] == "integer":
            return f"?{parameter['name']}=100"
    if "requestBody" not in operation:
        return ""
    value = operation["requestBody"]["content"]["application/json"]["example"]
    policy = operation.get("x-policy")
    if policy == "offloadPolicies":
        value["managedLedgerOffloadServiceEndpoint"] = "http://$DEAF"
    if policy == "retention":
        value["retentionSizeInMB"] = 20480  # above Pulsar's default backlog quota
    return " " + (value if policy == "antiAffinity" else json.dumps(value))


@contextlib.contextmanager
def both_sides(tmp_path, apache, shared_settings, unique):
    geminga = Broker(tmp_path, advertisedAddress="127.0.0.1", **shared_settings).start()
    # Other clusters and S3 are given an address that is held here, and takes no connections.
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        both = [Side(b, unique, f"127.0.0.1:{deaf.getsockname()[1]}") for b in (geminga, apache)]
        try:
            yield both
        finally:
            for side in both:
                side.disconnect()
            geminga.stop()


def compare_replies(
    sides: list[Side], lines: Iterable[str], listing: str, routes: Iterable[tuple], capsys
) -> None:
    """Fails on a difference that `listing` lacks, and on a route that no line reaches."""
    patterns, sent, listed, unlisted = read_list(listing), [], [], []
    unique = sides[0].names["C"]
    for line in lines:
        if line.startswith("!"):
            for side in sides:
                getattr(side, line[2:])()
            continue
        method, path, *body = line.lstrip("=").split(" #")[0].split(" ", 2)
        replies = [side.send(method, path, *body) for side in sides]
        sent.append(f"{method} {sides[0].path(path).split('?')[0]}")
        for difference in differences(*replies, exact=line.startswith("=")):
            found = f"{line.lstrip('=')} :: {difference}".replace(unique, "U")
            if any(pattern.fullmatch(found) for pattern in patterns.values()):
                listed.append(found)
            elif replies[0].status == replies[1].status:
                unlisted.append(found)
            else:
                bodies = " / ".join(f"{reply.body!s:.150}" for reply in replies)
                unlisted.append(f"{found}    ({bodies})")

    with capsys.disabled():
        print(f"\n{len(sent)} requests: {len(listed)} listed differences, {len(unlisted)} others")
        for line, pattern in patterns.items():
            if not any(map(pattern.fullmatch, listed)):
                print("Listed, but not seen:", line)
    missed = [
        f"{method} {path} was not sent"
        for method, path, _ in routes
        if (method, path) not in NEVER_SENT
        and not any(map(re.compile(re.sub(r"{\w+}", "[^/]+", f"{method} {path}")).fullmatch, sent))
    ]
    if unlisted or missed:
        pytest.fail("\n".join(unlisted + missed), pytrace=False)


@pytest.mark.timeout(900)
def test_replies_differ_only_as_listed(tmp_path, apache, shared_settings, unique, capsys):
    with both_sides(tmp_path, apache, shared_settings, unique) as sides:
        document = sides[0].send("GET", OPENAPI).body
        made = (
            policy_requests(document),
            negative_policies(document),
            misdirected_requests(document),
        )
        lines = itertools.chain(read_lines("requests.txt"), *made)
        compare_replies(sides, lines, "differences.txt", operations(document), capsys)


@pytest.mark.timeout(900)
def test_replies_of_pulsar_5_differ_only_as_listed(
    tmp_path, apache_5, shared_settings, unique, capsys
):
    with both_sides(tmp_path, apache_5, shared_settings, unique) as sides:
        routes = operations(sides[0].send("GET", OPENAPI).body, of_pulsar_5=True)
        compare_replies(sides, read_lines("requests-5.txt"), "differences-5.txt", routes, capsys)
