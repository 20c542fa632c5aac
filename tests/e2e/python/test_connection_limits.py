"""Limits on the number of connections."""

import socket

import pytest
from harness import eventually

PROBES = {
    "brokerServicePort": bytes.fromhex("0000000d0000000908021205") + b"\x0a\x01x\x20\x13",
    "webServicePort": b"GET /status.html HTTP/1.1\r\n\r\n",
}
REFUSAL = b"Reached the maximum number of connections"


def enter(broker, port, source="127.0.0.1"):
    """A connection that the broker has answered on and not turned away, or None."""
    connection = socket.create_connection(("127.0.0.1", broker.settings[port]), 30, (source, 0))
    try:
        connection.sendall(PROBES[port])
        answer = connection.recv(1000)
        if answer and REFUSAL not in answer:
            return connection
    except ConnectionError:
        pass
    connection.close()
    return None


@pytest.mark.parametrize(
    ("setting", "port", "other_port"),
    [
        ("brokerMaxConnections", "brokerServicePort", "webServicePort"),
        ("maxHttpServerConnections", "webServicePort", "brokerServicePort"),
    ],
)
def test_one_beyond_the_limit_gets_in_once_another_has_left(
    start_broker, setting, port, other_port
):
    broker = start_broker(**{setting: 1})
    first = enter(broker, port)
    assert first
    assert not enter(broker, port, "127.0.0.2")
    assert f"{setting} is 1" in broker.log.read_text()
    assert enter(broker, other_port)
    first.close()
    eventually(lambda: enter(broker, port))


def test_each_address_has_a_limit_of_its_own(start_broker):
    broker = start_broker(brokerMaxConnectionsPerIp=2)
    held = [enter(broker, "brokerServicePort", f"127.0.0.{host}") for host in (1, 1, 1, 2)]
    assert [bool(connection) for connection in held] == [True, True, False, True]


@pytest.mark.parametrize(
    ("setting", "ending"),
    [("brokerMaxConnections", b""), ("brokerMaxConnectionsPerIp", b" on address/127.0.0.1:")],
)
def test_a_client_beyond_the_limit_is_told_so(start_broker, setting: str, ending: bytes) -> None:
    broker = start_broker(**{setting: 1})
    address = ("127.0.0.1", broker.settings["brokerServicePort"])
    with enter(broker, "brokerServicePort"), socket.create_connection(address, 30) as second:
        assert REFUSAL + ending in second.makefile("rb").read()
