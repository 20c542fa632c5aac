"""Settings from files and the environment, and the addresses that clients are sent to."""

import socket
import subprocess

import pulsar
import pytest
from harness import publish, read_all, texts

LOOKUP = "/lookup/v2/topic/persistent/public/default/t"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_one_line_names_every_key_without_effect(start_broker, tmp_path):
    keys = [f"someSettingOfAnotherBroker{number}" for number in range(500)] + ["journalSyncData"]
    conf = tmp_path / "standalone.conf"
    conf.write_text("".join(f"{key}=false\n" for key in keys))
    broker = start_broker(flags=["--config", conf])
    [line] = [line for line in broker.log.read_text().splitlines() if "no effect" in line]
    assert all(key in line for key in keys)
    assert line.endswith("Every write is synced, whatever journalSyncData says")


def test_a_wrong_variable_gets_a_warning_and_the_others_apply(start_broker):
    broker = start_broker(wrapper=["env", "clusterName=east", "PULSAR_PREFIX_maxTenants=many"])
    assert broker.admin("GET", "/admin/v2/clusters") == ["east"]
    assert "Ignoring the environment variable PULSAR_PREFIX_maxTenants" in broker.log.read_text()


def test_a_wrong_stored_value_gets_a_warning_at_the_next_start(broker, client):
    broker.admin("POST", "/admin/v2/brokers/configuration/allowAutoTopicCreation/maybe")
    broker.stop()
    broker.start()
    assert "stored dynamic configuration: for allowAutoTopicCreation" in broker.log.read_text()
    assert len(publish(client, ["a"])) == 1


def test_a_client_gets_the_listener_that_it_names_or_else_that_of_its_port(start_broker):
    outside = f"pulsar://127.0.0.1:{free_port()}"
    broker = start_broker(
        advertisedListeners=f"inside:pulsar://broker.invalid:6650,outside:{outside}",
        bindAddresses=f"outside:{outside}",
    )
    assert broker.admin("GET", LOOKUP)["brokerUrl"] == "pulsar://broker.invalid:6650"
    assert broker.admin("GET", f"{LOOKUP}?listenerName=outside")["brokerUrl"] == outside

    by_name, by_port = broker.client(listener_name="outside"), broker.client(outside)
    publish(by_name, ["a"])
    assert texts(read_all(by_port)) == ["a"]
    stranger = broker.client(listener_name="other")
    with pytest.raises(pulsar.PulsarException):
        stranger.create_producer("t")
    for client in by_name, by_port, stranger:
        client.close()


def test_bind_addresses_may_repeat_the_main_port(start_broker):
    port = free_port()
    broker = start_broker(brokerServicePort=port, bindAddresses=f"a:pulsar://127.0.0.1:{port}")
    assert broker.perf("produce", "-m", "1", "t").returncode == 0


def test_systemd_is_told_once_the_ports_answer(start_broker, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(30)
        start_broker(wrapper=["env", f"NOTIFY_SOCKET={tmp_path}/notify"])
        assert systemd.recv(100) == b"READY=1"


def test_empty_ports_leave_only_tls_open(start_broker, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    broker = start_broker(
        brokerServicePort="",
        webServicePort="",
        brokerServicePortTls=0,
        webServicePortTls=0,
        advertisedAddress="localhost",
        tlsKeyFilePath=key,
        tlsCertificateFilePath=certificate,
    )
    assert (broker.url, broker.web_url) == (None, None)
    for topic, url in ("a", broker.url_tls), ("b", broker.web_url_tls):
        client = broker.client(url, tls_trust_certs_file_path=str(certificate))
        publish(client, ["x"], topic)
        assert texts(read_all(client, topic)) == ["x"]
        client.close()
