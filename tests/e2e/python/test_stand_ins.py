"""What compose files probe before they start the broker, and while it runs."""

import os
import socket
import subprocess
import urllib.request
from contextlib import contextmanager

import pytest
from harness import BINARY, free_port


@pytest.fixture
def stand_in(tmp_path):
    program = tmp_path / "pulsar"
    program.symlink_to(BINARY)

    @contextmanager
    def run(role, **variables):
        environment = os.environ | {key: str(value) for key, value in variables.items()}
        with subprocess.Popen([program, role], env=environment, stdout=subprocess.PIPE) as process:
            try:
                assert b"This process stores nothing" in process.stdout.readline()
                yield
            finally:
                process.terminate()
            assert process.wait(30) == 0

    return run


def test_a_bookie_is_ready_on_its_ports(stand_in):
    port, web_port = free_port(), free_port()
    with stand_in("bookie", bookiePort=port, httpServerEnabled="true", httpServerPort=web_port):
        socket.create_connection(("127.0.0.1", port)).close()
        with urllib.request.urlopen(f"http://127.0.0.1:{web_port}/api/v1/bookie/is_ready") as reply:
            assert (reply.status, reply.read()) == (200, b"OK")


def test_zookeeper_is_ok_on_the_port_of_its_conf_file(stand_in, tmp_path):
    port = free_port()
    (tmp_path / "zookeeper.conf").write_text(f"clientPort={port}\n")
    with (
        stand_in("zookeeper", PULSAR_ZK_CONF=tmp_path / "zookeeper.conf"),
        socket.create_connection(("127.0.0.1", port)) as probe,
    ):
        probe.sendall(b"ruok\n")
        assert probe.makefile().read() == "imok"


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_a_guessed_path_of_the_health_check_answers(broker, method):
    request = urllib.request.Request(
        f"{broker.web_url}/admin/v2/brokers/healthcheck", method=method
    )
    with urllib.request.urlopen(request) as reply:
        assert reply.status == 200
