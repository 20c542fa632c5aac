"""Pulsar's names for the program, its conf files, logging in, help and completion."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, eventually
from test_tls import certs, tls_settings  # noqa: F401
from tools import complaint, output

FREE_PORTS = "brokerServicePort=0\nwebServicePort=0\n"


@pytest.fixture
def home(tmp_path):
    """A folder laid out as Pulsar's is."""
    home = tmp_path / "pulsar"
    for folder in ("bin", "conf"):
        (home / folder).mkdir(parents=True)
    for name in ("geminga", "pulsar", "pulsar-admin", "pulsar-client", "pulsar-perf", "bookkeeper"):
        (home / "bin" / name).symlink_to(Path(BINARY).resolve())
    return home


@pytest.fixture
def launch(home):
    """Starts `pulsar ROLE`, and points client.conf at it."""
    processes = []

    def start(*words):
        ready = home / f"ready-{len(processes)}.json"
        processes.append(subprocess.Popen([home / "bin/pulsar", *words, "--ready-file", ready]))
        eventually(ready.exists)
        urls = json.loads(ready.read_text())
        (home / "conf/client.conf").write_text(
            "".join(f"{key} = {url}/\r\n" for key, url in urls.items())
        )
        return processes[-1]

    yield start
    for process in processes:
        process.terminate()
        assert process.wait(30) == 0


@pytest.mark.native
def test_a_standalone_and_its_tools_find_their_files(home, launch):
    (home / "conf/standalone.conf").write_text(FREE_PORTS)
    (home / "data/standalone").mkdir(parents=True)
    admin, client = {"program": home / "bin/pulsar-admin"}, {"program": home / "bin/pulsar-client"}
    first = launch("standalone", "-nfw", "-nss", "--num-bookies", "1", "-a", "127.0.0.1")
    output("topics", "create-subscription", "t", "-s", "s", **admin)
    output("produce", "t", "-m", "hello", **client)
    assert "content:hello" in output("consume", "t", "-s", "s", **client)
    for lock in (home / "data").glob("*lock"):
        lock.unlink()
    assert "in use" in complaint("standalone", "--wipe-data", program=home / "bin/pulsar")
    assert (home / "data/geminga.mdb").exists()

    first.terminate()
    first.wait(30)
    launch("standalone", "--wipe-data")
    assert output("topics", "list", "public/default", **admin) == ""
    assert (home / "data/standalone").exists()


@pytest.mark.native
def test_a_broker_reads_broker_conf_and_says_where_the_messages_are(home, launch, capfd):
    (home / "conf/broker.conf").write_text(FREE_PORTS + "clusterName=cluster-a\n")
    launch("broker")
    assert output("clusters", "list", program=home / "bin/pulsar-admin") == "cluster-a\n"
    assert "they are lost unless that folder is on a volume" in capfd.readouterr().err


@pytest.mark.parametrize("line", ["pulsar configuration-store", "bookkeeper autorecovery"])
def test_a_spare_server_waits_for_a_signal(home, line):
    program, role = line.split()
    with subprocess.Popen(
        [home / "bin" / program, role], stdout=subprocess.PIPE, text=True
    ) as process:
        assert f"does not need {role}" in process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.1)
        process.terminate()
        assert process.wait(30) == 0


def test_the_other_commands_of_pulsar(home):
    pulsar = {"program": home / "bin/pulsar"}
    assert "does not need" in output("initialize-cluster-metadata", "--cluster", "a", **pulsar)
    assert "Point clients at the broker" in complaint("proxy", **pulsar)
    assert "Pulsar 4." in output("version", **pulsar)
    assert len(output("tokens", "create-secret-key", "--base64", **pulsar)) > 40
    assert "--batch-max-messages" in output("produce", "--help", program=home / "bin/pulsar-perf")
    assert "Did you mean serve?" in complaint("sreve", code=2)


def test_tls_and_tokens_by_flag_and_by_client_conf(start_broker, certs, tmp_path):  # noqa: F811
    key, token, conf = tmp_path / "key", tmp_path / "token", tmp_path / "client.conf"
    output("tokens", "create-secret-key", "-o", key)
    token.write_text(output("tokens", "create", "-sk", key, "-s", "root"))
    broker = start_broker(
        **tls_settings(certs),
        authenticationEnabled="true",
        authenticationProviders="org.apache.pulsar.broker.authentication.AuthenticationProviderToken",
        tokenSecretKey=f"file://{key}",
    )
    admin = ["admin", "--admin-url", broker.web_url_tls, "clusters", "list"]
    trust = ["--tls-trust-cert-path", certs / "ca.pem"]
    assert "certificate" in complaint(*admin)
    assert "HTTP 401" in complaint(*admin, *trust)
    login = ["--auth-plugin", "token", "--auth-params", f"file:{token}"]
    assert output(*admin, *trust, *login) == "standalone\n"
    assert "Authentication" in complaint("client", "--url", broker.url, "produce", "t", "-m", "a")

    conf.write_text(
        f"webServiceUrl={broker.web_url_tls}\nbrokerServiceUrl={broker.url_tls}\n"
        "#authPlugin=none\nauthPlugin=org.apache.pulsar.client.impl.auth.AuthenticationToken\n"
        f"authParams=token:{token.read_text()}\ntlsTrustCertsFilePath={certs}/ca.pem\n"
        "tlsEnableHostnameVerification=true\n"
    )
    env = {"PULSAR_CLIENT_CONF": str(conf)}
    output("client", "produce", "t", "-m", "secret", env=env)
    assert "|secret " in output("admin", "topics", "examine-messages", "t", env=env)
    by_address = broker.web_url_tls.replace("localhost", "127.0.0.1")
    assert "name" in complaint("admin", "--admin-url", by_address, "clusters", "list", env=env)


def test_client_conf_is_read_as_java_reads_it(broker, tmp_path):
    conf = tmp_path / "client.conf"
    env = {"PULSAR_CLIENT_CONF": str(conf)}
    conf.write_text("webServiceUrl=\\\n  " + broker.web_url.replace(":", "\\:") + "\n")
    assert output("admin", "clusters", "list", env=env) == "standalone\n"
    conf.write_text(f"webServiceUrl={broker.web_url}\nauthPlugin\n")
    assert output("admin", "clusters", "list", env=env) == "standalone\n"


def test_a_date_must_be_in_the_calendar(broker):
    find = ["admin", "--admin-url", broker.web_url, "topics", "get-message-id", "t", "-d"]
    broker.admin("PUT", "/admin/v2/persistent/public/default/t")
    assert "ledgerId" in output(*find, "2030-02-28T09:30:00.250+01:00")
    assert "Expected a date" in complaint(*find, "2030-02-30T09:30:00Z", code=2)


def test_every_command_has_an_example_in_the_manual():
    sections = re.split(r'^\.S[HS] "geminga ', output("manual"), flags=re.MULTILINE)[1:]
    assert len(sections) > 400
    assert [section.split("\n")[0] for section in sections if "\n.EX\n" not in section] == []


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("geminga ad", ["admin"]),
        ("geminga admin --admin-url x namespaces set-ret", ["set-retention"]),
        ("pulsar-admin topics skip t --", ["--subscription", "--count"]),
        ("pulsar-client consume --he", ["--hex"]),
        ("geminga serve --data-dir ''", []),
    ],
)
def test_bash_completes(home, line, offered):
    script = f"""PATH={home}/bin:$PATH; source <(geminga completion bash)
        COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _geminga
        echo "${{COMPREPLY[@]}}" """
    assert output("-c", script, program="bash").split() == offered
