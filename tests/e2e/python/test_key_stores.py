"""Java's key stores, as keytool writes them, for the broker's ports and for its replicators."""

import subprocess

import pytest
from certificates import PASSWORD, context_of, make_certificates, make_stores, store_settings
from harness import NAMESPACE, TOPICS, Broker, eventually, publish, receive, subscribe, texts
from test_replication import Site
from test_tls import admits

PORTS = {"advertisedAddress": "localhost", "brokerServicePortTls": 0, "webServicePortTls": 0}


@pytest.fixture(scope="module", params=["JKS", "PKCS12"])
def stores(request, tmp_path_factory):
    certs = make_certificates(tmp_path_factory.mktemp("certs"))
    made = {name: make_stores(certs, name, request.param) for name in ("localhost", "app")}
    return {"certs": certs, **made}


def serving(stores):
    required = {"tlsRequireTrustedClientCertOnConnect": "true"}
    return PORTS | required | store_settings("tls", *stores["localhost"])


def test_only_the_trusted_get_in(start_broker, stores):
    broker, certs = start_broker(**serving(stores)), stores["certs"]
    names = None, "app", "stranger"
    assert [name for name in names if admits(broker, context_of(certs, name))] == ["app"]
    assert PASSWORD not in str(broker.admin("GET", "/admin/v2/brokers/configuration/runtime"))


def test_a_replicator_proves_itself_on_both_protocols(tmp_path, stores):
    client = store_settings("brokerClientTls", *stores["app"]) | {"brokerClientTlsEnabled": "true"}
    b = Site(tmp_path, "b", **serving(stores)).start()
    a = Site(tmp_path, "a", brokerClientTlsProtocols="TLSv1.3", **client).start()
    try:
        a.admin("PUT", "/admin/v2/clusters/b", {"serviceUrlTls": b.web_url_tls})
        a.admin("POST", "/admin/v2/tenants/public", {"allowedClusters": ["a", "b"]})
        a.admin("POST", f"{NAMESPACE}/replication", ["a", "b"])
        a.admin("PUT", f"{TOPICS}/p/partitions", 1)
        publish(a.client(), ["secret"], "p")
        eventually(lambda: b.admin("GET", f"{TOPICS}/partitioned"))
        assert texts(receive(subscribe(b.client(), "p"), 1)) == ["secret"]
    finally:
        a.stop()
        b.stop()


def test_a_store_that_cannot_be_used_stops_the_start_with_the_reason(tmp_path, stores):
    keys, trusted = stores["localhost"]
    cut = tmp_path / "cut"
    cases = [
        ({"tlsKeyStorePassword": "wrong"}, "the password is wrong"),
        ({"tlsKeyStore": trusted}, "no private key"),
        ({"tlsTrustStore": keys}, "a trust store may have only certificates"),
        ({"tlsKeyStore": stores["certs"] / "ca.pem"}, "neither JKS nor PKCS #12"),
        ({"tlsKeyStore": ""}, "needs a tlsKeyStore"),
    ]
    cases = [(change, reason, b"") for change, reason in cases]
    for size in 0, 3, 12, 40, 300, keys.stat().st_size - 30:
        unchecked = {"tlsKeyStore": cut, "tlsKeyStorePassword": ""}
        cases.append((unchecked, f"Cannot use the key store {cut}", keys.read_bytes()[:size]))
    for change, reason, content in cases:
        cut.write_bytes(content)
        command = Broker(tmp_path, **serving(stores) | change).command()
        ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (ended.returncode, reason in ended.stderr) == (1, True), ended.stderr
