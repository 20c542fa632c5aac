"""--ephemeral, --init, `admin export`, `apply` and `reset`, on real processes."""

import http.client
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pulsar
import pytest
from harness import BINARY, NAMESPACE, TOPICS, Broker, eventually, publish, read_all, receive, texts
from pulsar.schema import AvroSchema
from tools import complaint, output

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/init.yaml"
FREE_PORTS = ["--set=brokerServicePort=0", "--set=webServicePort=0"]
RESET = "/geminga/v1/reset"


def admin(broker, *words, **options):
    return output("admin", "--admin-url", broker.web_url, *words, **options)


def backlog(broker):
    return broker.subscription("greetings", "audit")["msgBacklog"]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_an_ephemeral_store_is_private_and_leaves_nothing(tmp_path, monkeypatch, ending):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    broker = Broker(tmp_path, flags=["--ephemeral"]).start()
    try:
        client = broker.client()
        publish(client, ["a"])
        assert texts(read_all(client)) == ["a"]
        client.close()
        assert f"{scratch}/geminga-" in Path(f"/proc/{broker.process.pid}/maps").read_text()
    finally:
        getattr(broker, ending)()
    assert "not durable" in next(x for x in broker.log.read_text().splitlines() if "is ready" in x)
    assert list(scratch.iterdir()) == []
    assert not broker.data.exists()


def test_an_ephemeral_store_says_where_it_could_not_go(tmp_path):
    env = {"TMPDIR": str(tmp_path / "missing")}
    assert "TMPDIR" in complaint("serve", "--ephemeral", *FREE_PORTS, env=env)


def test_the_example_is_in_place_when_ready_and_a_restart_changes_nothing(start_broker):
    broker = start_broker(flags=["--init", EXAMPLE])
    broker.kill()
    broker.flags = []
    assert backlog(broker.start()) == 2

    definition = broker.admin("GET", "/admin/v2/schemas/shop/orders/placed/schema")["data"]
    schema = AvroSchema(None, schema_definition=json.loads(definition))
    client = broker.client()
    orders = receive(client.subscribe("shop/orders/placed", "billing", schema=schema), 2)
    assert {m.partition_key(): (m.value(), m.properties()) for m in orders} == {
        "customer-7": ({"id": 1, "item": "Café crème"}, {}),
        "customer-9": ({"id": 2, "item": "Tea"}, {"source": "web"}),
    }
    assert texts(receive(client.subscribe("greetings", "audit"), 2, ack=True)) == ["hello", "world"]
    eventually(lambda: backlog(broker) == 0)
    client.close()
    broker.admin("POST", f"{TOPICS}/greetings/trim")

    broker.stop()
    broker.flags = ["--init", EXAMPLE]
    assert backlog(broker.start()) == 0
    assert "with 0 changes" in broker.log.read_text()


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (
            "  u: {partitons: 2}",
            "line 3, topics.u.partitons: Unknown key. Did you mean partitions?",
        ),
        ("  u: {schemas: [type: STRING, type: INT8]}", "line 3, topics.u.schemas[1]: Incompatible"),
        ("  u: 'open", "line 3, column 11: found unexpected end of stream"),
    ],
)
def test_a_mistake_stops_the_start_and_leaves_nothing(start_broker, tmp_path, mistake, reason):
    (tmp_path / "init.yaml").write_text("topics:\n  t: {messages: [a]}\n" + mistake)
    flags = ["--init=init.yaml", "--ready-file=ready.json", *FREE_PORTS]
    said = complaint("serve", *flags, cwd=tmp_path)
    assert f"init.yaml: {reason}" in said
    assert "is ready" not in said
    assert start_broker().admin("GET", TOPICS) == []


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_export_applied_to_a_new_broker_exports_the_same(start_broker, form):
    broker = start_broker(flags=["--ephemeral", "--init", EXAMPLE])
    exported = admin(broker, "export", "--format", form)
    assert "shop/orders/placed" in exported
    broker.stop()
    broker.flags = ["--ephemeral"]
    broker.start()

    planned = admin(broker, "apply", "-", "--dry-run", stdin=exported)
    made = admin(broker, "apply", "-", stdin=exported)
    assert "Create topic persistent://shop/orders/placed, with 4 partitions\n" in made
    assert planned == made + "This was a dry run: nothing has changed\n"
    assert admin(broker, "export", "--format", form) == exported
    assert admin(broker, "apply", "-", stdin=exported) == "Nothing to change\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_apply_takes_files_as_windows_saves_them(broker, tmp_path, encoding):
    path = tmp_path / "init.yaml"
    path.write_bytes("topics:\r\n  café:\r\n".encode(encoding))
    assert admin(broker, "apply", path) == "Create topic persistent://public/default/café\n"
    path.write_bytes("topics:\r\n  café: {partitions: 2}\r\n".encode(encoding))
    said = complaint("admin", "apply", path, "--admin-url", broker.web_url)
    assert f"{path}: line 2, topics.café.partitions: " in said


def test_standalone_finds_its_init_file_and_switches_as_in_the_image(tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/init.yaml").write_text("topics: [mounted]")
    broker = Broker(tmp_path)
    variables = [f"PULSAR_HOME={tmp_path}", "GEMINGA_EPHEMERAL=true", "GEMINGA_TEST_CONTROLS=1"]
    flags = ["--ready-file", broker.ready, *FREE_PORTS]
    broker.command = lambda: ["env", *variables, BINARY, "standalone", *flags]
    broker.start()
    try:
        admin(broker, "reset")
        assert broker.admin("GET", TOPICS) == ["persistent://public/default/mounted"]
    finally:
        broker.stop()
    assert not broker.data.exists()


def test_reset_needs_the_flag(broker):
    assert "--test-controls" in complaint("admin", "reset", "--admin-url", broker.web_url)


def test_reset_clears_the_clock_and_the_faults_and_clients_carry_on(start_broker, capsys):
    broker = start_broker(flags=["--ephemeral", "--test-controls", "--init", EXAMPLE])
    client = broker.client()
    consumer, producer = client.subscribe("greetings", "audit"), client.create_producer("greetings")
    receive(consumer, 2, ack=True)
    broker.admin("POST", "/geminga/v1/clock/advance", {"seconds": 86400})
    broker.admin("POST", "/geminga/v1/faults", {"kind": "fail_send"})
    broker.admin("POST", f"{NAMESPACE}/messageTTL", 60)
    idle = http.client.HTTPConnection(broker.web_url.removeprefix("http://"))
    idle.connect()

    started = time.monotonic()
    assert broker.request("POST", RESET) == (204, None)
    with capsys.disabled():
        print(f"\nA reset took {1000 * (time.monotonic() - started):.1f} ms")

    idle.request("GET", f"{NAMESPACE}/messageTTL")
    assert idle.getresponse().read() == b""
    idle.close()
    assert broker.admin("GET", "/geminga/v1/clock")["aheadSeconds"] < 1
    assert broker.admin("GET", "/geminga/v1/faults") == {"faults": []}
    producer.send(b"again")
    assert texts(receive(consumer, 3)) == ["hello", "world", "again"]
    client.close()


def test_resets_under_load_return_a_durable_store_to_its_start(start_broker):
    broker = start_broker(managedLedgerCacheSizeMB=1)
    client = broker.client()
    client.subscribe("kept", "s", initial_position=pulsar.InitialPosition.Earliest).close()
    publish(client, ["a", "b"], "kept")
    client.close()
    broker.stop()
    broker.flags = ["--test-controls"]
    broker.start()

    def entries():
        return broker.request("GET", f"{TOPICS}/kept/internalStats")[1]["numberOfEntries"]

    for _ in range(3):
        command = [BINARY, "perf", "produce", "kept", "-u", broker.url, "-r", "5000", "-time", "20"]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as load:
            eventually(lambda: entries() > 100)
            broker.admin("PUT", f"{TOPICS}/kept/compaction")
            with ThreadPoolExecutor(3) as pool:
                replies = list(pool.map(lambda _: broker.request("POST", RESET), range(3)))
            load.kill()
        assert replies == [(204, None)] * 3
        broker.admin("POST", RESET)

    broker.kill()
    client = broker.start().client()
    assert texts(read_all(client, "kept")) == ["a", "b"]
    client.close()


def test_a_topic_that_has_grown_does_not_stop_the_next_start(start_broker):
    partitions = "/admin/v2/persistent/shop/orders/placed/partitions"
    broker = start_broker(flags=["--init", EXAMPLE, "--test-controls"])
    broker.admin("POST", partitions, 6)
    broker.stop()
    broker.start().admin("POST", RESET)
    assert broker.admin("GET", partitions)["partitions"] == 6
    assert "can't be less than" in complaint(
        "admin", "--admin-url", broker.web_url, "apply", EXAMPLE
    )


@pytest.mark.parametrize(
    ("age", "size", "minutes", "megabytes"),
    [
        ("7d", "10G", 10080, 10240),
        ("1.5h", "0.5GiB", 90, 512),
        ("2 weeks", "2048kb", 20160, 2),
        ("unlimited", "Unlimited", -1, -1),
    ],
)
def test_conf_files_init_files_and_flags_take_the_same_spellings(
    start_broker, tmp_path, age, size, minutes, megabytes
):
    conf, init = tmp_path / "broker.conf", tmp_path / "init.yaml"
    conf.write_text(f"defaultRetentionTimeInMinutes={age}\ndefaultRetentionSizeInMB={size}\n")
    policies = f"policies: {{retention: {{time: {age}, size: {size}}}}}"
    init.write_text(f"namespaces:\n  public/init:\n    {policies}\n  public/flags:\n")
    broker = start_broker(flags=["--config", conf, "--init", init])
    admin(broker, "namespaces", "set-retention", "public/flags", "--time", age, "--size", size)

    expected = {"retentionTimeInMinutes": minutes, "retentionSizeInMB": megabytes}
    for path in ["default/retention?applied=true", "init/retention", "flags/retention"]:
        assert broker.admin("GET", f"/admin/v2/namespaces/public/{path}") == expected
