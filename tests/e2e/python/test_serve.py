"""Starting, stopping, and what the process costs."""

import json
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, RELEASE, TOPICS, Broker, eventually, publish, read_all, texts

SHIPPED_CONF = Path(__file__).resolve().parents[3] / "conf" / "geminga.conf"


def failure_of(command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode in (1, 2)
    return result.stderr


def test_a_restart_takes_the_same_ports_and_has_the_messages(broker, client):
    publish(client, ["a"])
    url = broker.url
    broker.stop()
    assert not broker.ready.exists()
    assert broker.start().url == url
    assert texts(read_all(client)) == ["a"]


def test_a_stop_asked_for_over_the_api_is_answered_and_ends_the_process(broker, client):
    publish(client, ["a"])
    broker.admin("POST", "/admin/v2/brokers/shutdown")
    assert broker.process.wait(30) == 0
    assert not broker.ready.exists()


def test_a_second_broker_on_the_folder_is_refused_and_disturbs_nothing(broker):
    assert "in use by another broker" in failure_of(broker.command())
    assert json.loads(broker.ready.read_text())["pid"] == broker.process.pid
    assert broker.admin("GET", "/admin/v2/clusters") == ["standalone"]


def test_a_port_in_use_is_named(broker, tmp_path):
    port = broker.settings["webServicePort"]
    rival = Broker(tmp_path / "rival", webServicePort=port)
    assert f":{port}: address already in use" in failure_of(rival.command())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "maxMessageSize=big"], "maxMessageSize: Expected a size"),
        (["--set", "maxMessageSize"], "key=value"),
        (["--set", "advertisedAddress=a b"], "advertisedAddress"),
        (["--set", "clusterName=a b"], "clusterName"),
        (["--set", "defaultRetentionSizeInMB=5"], "must both be 0"),
        (["--set", "authenticationEnabled=true"], "authenticationProviders must name"),
        (["--config", "/no/such/file"], "/no/such/file"),
        (["--data-dir", "/dev/null/data"], "/dev/null"),
        (["--ready-file", "/no/such/file"], "/no/such/file"),
        (["--data-dri", "x"], "Did you mean --data-dir?"),
        (["--config"], "needs a value"),
    ],
)
def test_a_bad_start_names_its_cause(tmp_path, arguments, cause):
    assert cause in failure_of(Broker(tmp_path).command() + arguments)


def test_a_flag_overrides_the_shipped_conf_file(start_broker):
    broker = start_broker(
        flags=["--config", SHIPPED_CONF], clusterName="laptop", zookeeperServers="none"
    )
    assert broker.admin("GET", "/admin/v2/clusters") == ["laptop"]
    assert "no effect in Geminga: zookeeperServers" in broker.log.read_text()


def test_it_stops_when_its_standard_input_ends(tmp_path):
    broker = Broker(tmp_path, flags=["--stop-with-stdin"])
    with subprocess.Popen(broker.command(), stdin=subprocess.PIPE, bufsize=0) as process:
        eventually(broker.ready.exists)
        process.stdin.write(b"ignored" * 100_000)
        assert process.poll() is None
        process.stdin.close()
        assert process.wait(30) == 0
    assert not broker.ready.exists()


def test_a_request_is_answered_after_its_sender_has_shut_down(broker):
    with socket.create_connection(("127.0.0.1", broker.settings["webServicePort"])) as web:
        web.sendall(f"PUT {TOPICS}/t HTTP/1.0\r\n\r\n".encode())
        web.shutdown(socket.SHUT_WR)
        assert web.makefile("rb").read().startswith(b"HTTP/1.1 204")


def test_a_refusal_reaches_a_client_that_is_still_sending(broker):
    for _ in range(3):
        assert broker.request("PUT", f"{TOPICS}/t", "x" * 8_000_000)[0] == 413


@pytest.mark.native
def test_memory_does_not_grow_with_the_backlog(start_broker):
    broker = start_broker(binary=RELEASE)  # a sanitized build says nothing about memory
    assert broker.resident_mb() < 20
    broker.admin("PUT", f"{TOPICS}/t/subscription/sub")
    assert broker.perf("produce", "-r", "0", "-m", "400000", "t").returncode == 0
    eventually(lambda: broker.resident_mb() < 20)
    broker.kill()
    assert broker.start().resident_mb() < 20
    assert broker.perf("consume", "-m", "400000", "t").returncode == 0
    eventually(lambda: broker.resident_mb() < 20)


@pytest.mark.native
def test_a_full_store_holds_producers_until_something_is_deleted(start_broker):
    """Little address space makes for a small map, which fills as a small disk would."""
    broker = start_broker(binary=RELEASE, wrapper=["prlimit", f"--as={500 << 20}"])
    broker.admin("PUT", f"{TOPICS}/t/subscription/sub")
    flood = ["produce", "-r", "0", "-m", "500000", "-o", "5000", "t"]
    eventually(lambda: "disk is nearly full" in broker.perf(*flood).stderr)
    assert broker.request("GET", "/admin/v2/brokers/health")[0] == 500
    assert broker.request("PUT", f"{TOPICS}/more")[0] == 500
    assert broker.perf("consume", "-m", "1000", "t").returncode == 0

    broker.admin("DELETE", f"{TOPICS}/t")
    eventually(lambda: broker.perf("produce", "-m", "1", "other").returncode == 0)


def test_help_names_the_commands():
    assert "serve" in subprocess.check_output([BINARY, "--help"], text=True)
    assert "no command 'sevre'" in failure_of([BINARY, "sevre"])
