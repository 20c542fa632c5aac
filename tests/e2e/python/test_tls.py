"""TLS on both protocols, with the official client, Python's own TLS and `geminga perf`."""

import json
import shutil
import socket
import subprocess
import urllib.request

import pulsar
import pytest
from certificates import context_of, make_certificate, make_certificates, tls_settings
from harness import TOPICS, Broker, receive, subscribe

CLUSTERS = "/admin/v2/clusters"


@pytest.fixture(scope="module")
def certs(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certs"))


def dial(broker, context, port="webServicePortTls"):
    plain = socket.create_connection(("127.0.0.1", broker.settings[port]), 30)
    return context.wrap_socket(plain, server_hostname="localhost", suppress_ragged_eofs=False)


def admits(broker, context):
    try:
        with urllib.request.urlopen(broker.web_url_tls + CLUSTERS, context=context) as response:
            return json.load(response) == ["standalone"]
    except OSError:
        return False


@pytest.mark.parametrize("lookup", ["url_tls", "web_url_tls"])
def test_the_official_client_sends_and_receives(start_broker, certs, lookup):
    broker = start_broker(**tls_settings(certs, tlsRequireTrustedClientCertOnConnect="true"))
    client = pulsar.Client(
        getattr(broker, lookup),
        tls_trust_certs_file_path=str(certs / "ca.pem"),
        tls_validate_hostname=True,
        authentication=pulsar.AuthenticationTLS(str(certs / "app.pem"), str(certs / "app.key")),
    )
    payloads = [bytes([size % 251]) * size for size in (1, 16383, 16384, 70_000, 4_000_000, 2)]
    producer = client.create_producer("t")
    for payload in payloads:
        producer.send(payload)
    assert [message.data() for message in receive(subscribe(client), len(payloads))] == payloads
    client.close()
    assert broker.url_tls in broker.log.read_text()


@pytest.mark.parametrize(
    ("setting", "admitted"),
    [
        ({}, [None, "app"]),
        ({"tlsRequireTrustedClientCertOnConnect": "true"}, ["app"]),
        ({"tlsAllowInsecureConnection": "true"}, [None, "app", "stranger"]),
        (
            {"tlsAllowInsecureConnection": "true", "tlsRequireTrustedClientCertOnConnect": "true"},
            ["app"],
        ),
    ],
)
def test_client_certificates(start_broker, certs, setting, admitted):
    broker = start_broker(**tls_settings(certs, **setting))
    names = [None, "app", "stranger"]
    assert [name for name in names if admits(broker, context_of(certs, name))] == admitted


def test_protocols_and_ciphers_go_by_their_standard_names(start_broker, certs):
    cipher = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
    broker = start_broker(**tls_settings(certs, webServiceTlsCiphers=cipher))
    with dial(broker, context_of(certs)) as web:
        assert web.cipher()[:2] == ("ECDHE-ECDSA-AES256-GCM-SHA384", "TLSv1.2")


def refusal(folder, settings):
    command = Broker(folder, **settings).command()
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.native
def test_a_dhe_cipher_can_be_chosen(start_broker, certs, tmp_path):
    """Some systems build OpenSSL without DHE, and there the start must say so."""
    identity = make_certificate(certs, "rsa", issuer="ca", rsa=True)
    cipher = "TLS_DHE_RSA_WITH_AES_128_GCM_SHA256"
    settings = tls_settings(certs, **identity, webServiceTlsCiphers=cipher)
    offered = subprocess.check_output(["openssl", "ciphers", "-stdname", "ALL"], text=True)
    if cipher not in offered.split():
        assert f"system's OpenSSL offers no TLS cipher '{cipher}'" in refusal(tmp_path, settings)
        return
    broker = start_broker(**settings)
    context = context_of(certs)
    context.check_hostname = False
    context.set_ciphers("DHE")
    with dial(broker, context) as web:
        assert web.cipher()[0] == "DHE-RSA-AES128-GCM-SHA256"


def test_an_intermediate_authority_is_trusted_without_its_root(start_broker, certs):
    make_certificate(certs, "branch", issuer="ca")
    make_certificate(certs, "clerk", issuer="branch")
    broker = start_broker(**tls_settings(certs, tlsTrustCertsFilePath=certs / "branch.pem"))
    assert [name for name in ("clerk", "app") if admits(broker, context_of(certs, name))] == [
        "clerk"
    ]


@pytest.mark.parametrize("port", ["webServicePortTls", "brokerServicePortTls"])
def test_close_notify_is_answered(start_broker, certs, port):
    with dial(start_broker(**tls_settings(certs)), context_of(certs), port) as secure:
        assert secure.unwrap().recv(1) == b""


def test_pipelined_requests_are_all_answered_before_a_clean_close(start_broker, certs):
    broker = start_broker(**tls_settings(certs))
    with dial(broker, context_of(certs)) as web:
        requests = [f"PUT {TOPICS}/t{number} HTTP/1.1\r\n\r\n" for number in range(300)]
        requests += [f"GET {TOPICS} HTTP/1.1\r\n\r\n"] * 700 + [f"GET {TOPICS} HTTP/1.0\r\n\r\n"]
        web.sendall("".join(requests).encode())
        assert web.makefile("rb").read().count(b"HTTP/1.1 20") == len(requests)


def test_plain_text_and_unfinished_handshakes_disturb_nothing(start_broker, certs):
    broker = start_broker(**tls_settings(certs))
    address = ("127.0.0.1", broker.settings["webServicePortTls"])
    with socket.create_connection(address, 30) as plain, socket.create_connection(address):
        plain.sendall(f"GET {CLUSTERS} HTTP/1.0\r\n\r\n".encode())
        assert b"standalone" not in plain.makefile("rb").read()
        assert admits(broker, context_of(certs))
        broker.stop()


def test_a_renewed_certificate_is_taken_and_a_broken_one_is_not(start_broker, certs, tmp_path):
    own = shutil.copytree(certs, tmp_path / "certs")
    broker = start_broker(**tls_settings(own, tlsCertRefreshCheckDurationSec=0))
    shutil.copy(own / "stranger.pem", own / "localhost.pem")
    assert admits(broker, context_of(certs))
    shutil.copy(own / "stranger.key", own / "localhost.key")
    assert not admits(broker, context_of(certs))


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"tlsKeyFilePath": ""}, "tlsKeyFilePath"),
        ({"tlsKeyFilePath": "/no/such/key"}, "/no/such/key as the TLS key: No such file"),
        ({"tlsProtocols": "TLSv1.1"}, "must include TLSv1.2 or TLSv1.3"),
        ({"tlsCiphers": "TLS_ROT13"}, "no TLS cipher 'TLS_ROT13'"),
        ({"tlsTrustCertsFilePath": "", "tlsRequireTrustedClientCertOnConnect": "true"}, "trusted"),
    ],
)
def test_bad_settings_stop_the_start(tmp_path, certs, setting, cause):
    assert cause in refusal(tmp_path, tls_settings(certs, **setting))


def test_perf_checks_the_broker_and_carries_a_flood(start_broker, certs):
    broker = start_broker(**tls_settings(certs, tlsRequireTrustedClientCertOnConnect="true"))
    login = ["--auth-plugin", "org.apache.pulsar.client.impl.auth.AuthenticationTls"]
    login += ["--auth-params", f"tlsCertFile:{certs}/app.pem,tlsKeyFile:{certs}/app.key"]
    secure = [*login, "--trust-cert-file", certs / "ca.pem"]
    by_address = broker.url_tls.replace("localhost", "127.0.0.1")
    assert "certificate" in broker.perf("produce", *login, "t", url=broker.url_tls).stderr
    assert "mismatch" in broker.perf("produce", *secure, "t", url=by_address).stderr

    flood = ["-m", "40000", "--json", *secure, "t"]
    create = ["-np", "2", "--admin-url", broker.web_url_tls]
    for verb in (["produce", "-r", "0", "-db", *create], ["consume", "-sp", "Earliest"]):
        result = broker.perf(*verb, *flood, url=broker.url_tls)
        assert result.returncode == 0, result.stderr
        assert json.loads(result.stdout)["messages"] >= 40000


def complaints(broker, certs, *flags):
    """Of a command that uses libcurl and of one that does not, each dialling an address."""
    web, binary = (
        url.replace("localhost", "127.0.0.1") for url in (broker.web_url_tls, broker.url_tls)
    )
    trust = certs / "ca.pem"
    commands = [
        ["admin", "--admin-url", web, f"--tls-trust-cert-path={trust}", *flags, "clusters", "list"],
        [
            "client",
            "--url",
            binary,
            f"--tlsTrustCertsFilePath={trust}",
            *flags,
            "produce",
            "t",
            "-m",
            "x",
        ],
    ]
    options = {"capture_output": True, "text": True, "timeout": 30, "start_new_session": True}
    results = [subprocess.run([broker.binary, *c], input="", **options) for c in commands]
    return [result.stderr if result.returncode else None for result in results]


def test_the_commands_check_an_address_against_the_certificate(start_broker, certs):
    identity = make_certificate(certs, "ip", "-addext", "subjectAltName=IP:127.0.0.1", issuer="ca")
    broker = start_broker(**tls_settings(certs, **identity))
    assert complaints(broker, certs) == [None, None]


def test_the_commands_accept_any_certificate_alike(start_broker, certs):
    broker = start_broker(**tls_settings(certs))
    assert all("127.0.0.1" in c and ("match" in c) for c in complaints(broker, certs))
    for flag in "--tls-allow-insecure", "--tls-enable-hostname-verification=false":
        assert complaints(broker, certs, flag) == [None, None]


def test_the_commands_ask_for_no_pass_phrase(start_broker, certs):
    lock = ["openssl", "pkey", "-in", "app.key", "-out", "locked.key", "-aes128", "-passout"]
    subprocess.run([*lock, "pass:secret"], cwd=certs, check=True)
    login = f"tlsCertFile:{certs}/app.pem,tlsKeyFile:{certs}/locked.key"
    broker = start_broker(**tls_settings(certs))
    for complaint in complaints(broker, certs, "--auth-plugin", "tls", "--auth-params", login):
        assert "locked.key" in complaint
        assert "pass phrase" not in complaint


def test_a_trust_file_takes_the_place_of_the_systems_authorities(start_broker, certs):
    """If the system's authority of this name were consulted, the signature would be blamed."""
    subject = "/C=US/O=Internet Security Research Group/CN=ISRG Root X1"
    make_certificate(certs, "namesake", "-subj", subject, rsa=True)
    identity = make_certificate(
        certs, "heir", "-addext", "authorityKeyIdentifier=none", issuer="namesake"
    )
    broker = start_broker(**tls_settings(certs, **identity))
    for complaint in complaints(broker, certs):
        assert "unable to get local issuer certificate" in complaint
