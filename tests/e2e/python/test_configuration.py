"""Settings from files and the environment, and the addresses that clients are sent to."""

import shutil
import socket
import subprocess
from pathlib import Path

import pulsar
import pytest
from harness import BINARY, Broker, free_port, publish, read_all, texts

ROOT = Path(__file__).resolve().parents[3]
APPLY_CONFIG = ROOT / "docker/pulsar/bin/apply-config-from-env.py"
CONFIGURATION = "/admin/v2/brokers/configuration"
LOOKUP = "/lookup/v2/topic/persistent/public/default/t"


def test_one_line_names_the_changed_keys_without_effect(start_broker, tmp_path):
    conf = tmp_path / "standalone.conf"
    conf.write_text(
        "numIOThreads=\nflushInterval=60000\nmanagedLedgerMaxAckQuorum=5\n"
        "gcWaitTime=5\nownPlugin=x\njournalSyncData=true\n"
    )
    broker = start_broker(flags=["--config", conf])
    [line] = [line for line in broker.log.read_text().splitlines() if "no effect" in line]
    assert "Geminga: gcWaitTime, ownPlugin and journalSyncData. Every write is synced" in line


def test_a_wrong_address_to_advertise_gets_a_warning_and_the_others_apply(start_broker):
    dead = "PULSAR_PREFIX_advertisedListeners"
    broker = start_broker(wrapper=["env", "clusterName=east", f"{dead}=pulsar://127.0.0.1:6650"])
    assert broker.admin("GET", "/admin/v2/clusters") == ["east"]
    assert f"Ignoring the environment variable {dead}" in broker.log.read_text()


@pytest.mark.parametrize("through_script", [False, True])
@pytest.mark.parametrize(
    "variable",
    [
        'authenticationEnabled="true"',
        "PULSAR_PREFIX_authenticatonEnabled=true",
        "authorizationProvider=com.example.Stricter",
        "PULSAR_PREFIX_tokenSecretKey=data:,0123456789abcdef0123456789abcdef",
    ],
)
def test_a_wrong_variable_stops_the_start(tmp_path, variable, through_script):
    conf = shutil.copy(ROOT / "conf/geminga.conf", tmp_path)
    if through_script:
        subprocess.run(["env", variable, APPLY_CONFIG, conf], check=True)
    command = Broker(tmp_path, wrapper=["env", variable], flags=["--config", conf]).command()
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert variable.split("=")[0].removeprefix("PULSAR_PREFIX_") in result.stderr


def test_the_script_keeps_a_backslash_in_its_value(start_broker, tmp_path):
    conf = tmp_path / "standalone.conf"
    conf.write_text("superUserRoles=\nclusterName=east\n")
    subprocess.run(["env", "superUserRoles=CORP\\tom\\", APPLY_CONFIG, conf], check=True)
    settings = start_broker(flags=["--config", conf]).admin("GET", f"{CONFIGURATION}/runtime")
    assert (settings["superUserRoles"], settings["clusterName"]) == ("CORP\\tom\\", "east")


def test_an_open_port_of_bind_addresses_gets_a_warning(tmp_path):
    """The address is reserved for documentation, so the start ends before anything listens."""
    command = Broker(tmp_path, bindAddresses="outside:pulsar://192.0.2.1:16650").command()
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert "With bindAddresses=192.0.2.1 and no authentication" in result.stderr


@pytest.mark.parametrize("value", ["banana", '{"a":"b"}'])
def test_the_command_fails_for_a_switch_that_would_not_change(broker, value):
    command = [broker.binary, "admin", "--admin-url", broker.web_url, "brokers"]
    command += ["update-dynamic-config", "-c", "allowAutoTopicCreation", "-v", value]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert "allowAutoTopicCreation" in result.stderr


def test_a_wrong_stored_value_gets_a_warning_at_the_next_start(broker, client):
    broker.admin("POST", f"{CONFIGURATION}/allowAutoTopicCreation/%7B%7D")
    broker.stop()
    broker.log.write_text("")
    broker.start()
    assert "can be deleted: allowAutoTopicCreation" in broker.log.read_text()
    assert len(publish(client, ["a"])) == 1


def test_a_comment_after_the_url_in_client_conf_is_named_with_its_line(tmp_path):
    conf = tmp_path / "client.conf"
    conf.write_text("\nwebServiceUrl=http://127.0.0.1:1 # local\n")
    command = ["env", f"PULSAR_CLIENT_CONF={conf}", BINARY, "admin", "clusters", "list"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert f"{conf}, line 2: webServiceUrl must be a URL alone" in result.stderr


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
