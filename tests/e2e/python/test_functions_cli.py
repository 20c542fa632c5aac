"""The verbs of functions, connectors and packages, and their place in an init file."""

import filecmp
import json
import os
import re
import shlex
import subprocess
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pulsar
import pytest
from harness import BINARY, Broker, eventually, free_port
from mock_worker import RUNNING, STOPPED, MockWorker
from test_admin_cli import Admin
from test_tls import certs, tls_settings  # noqa: F401
from tools import output, run

PACKAGE = "function://public/default/p"
UPPER = "functions/public/default/Upper"
TOKEN_PROVIDER = "org.apache.pulsar.broker.authentication.AuthenticationProviderToken"
CREATE = "functions create --jar app.jar --classname org.example.Upper -i a,b -o c"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.jar").write_bytes(b"PK\0code")


@pytest.fixture
def worker():
    with MockWorker() as worker:
        yield worker
        worker.shutdown()


@pytest.fixture
def broker(worker, start_broker):
    return start_broker(functionWorkerWebServiceURL=worker.url)


@pytest.fixture
def admin(broker):
    return Admin(broker)


def test_a_function_is_created_as_pulsar_admin_does_it(worker, admin):
    flags = """--user-config '{"n": 0.1234567890123456, "é": [true]}' --auto-ack false --ram 1G
        --retain-ordering --subs-position earliest --window-length-count 3
        --input-specs "{'d': {isRegexPattern: true}}" """
    assert admin(f"{CREATE} {flags}") == "Created successfully\n"
    assert worker.code[UPPER] == b"PK\0code"
    assert worker.configs[UPPER] == {
        "tenant": "public",
        "namespace": "default",
        "name": "Upper",
        "className": "org.example.Upper",
        "jar": "app.jar",
        "inputs": ["a", "b"],
        "output": "c",
        "userConfig": {"n": 0.1234567890123456, "é": [True]},
        "autoAck": False,
        "resources": {"ram": 1 << 30},
        "retainOrdering": True,
        "subscriptionPosition": "Earliest",
        "windowConfig": {"windowLengthCount": 3},
        "inputSpecs": {"d": {"regexPattern": True}},
        "forwardSourceMessageProperty": True,
    }

    assert admin("functions update --name Upper --parallelism 2") == "Updated successfully\n"
    assert worker.form.keys() == {"functionConfig", "updateOptions"}
    assert json.loads(worker.form["functionConfig"]).keys() == {
        "tenant",
        "namespace",
        "name",
        "parallelism",
    }
    assert admin("functions list") == "Upper\n"
    assert '\n  "parallelism": 2' in admin("functions get --fqfn public/default/Upper")
    assert admin("functions trigger --name Upper --trigger-value 'é 1'") == "got é 1\n"
    admin("functions trigger --name Upper --trigger-file app.jar --topic a")
    assert worker.form == {"dataStream": b"PK\0code", "topic": b"a"}


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ("file:///pulsar/app.jar", {"url"}),
        ("file:/pulsar/app.jar", {"url"}),
        ("https://example.invalid/app.jar", {"url"}),
        (f"{PACKAGE}@1", {"url"}),
        ("builtin://upper", set()),
    ],
)
def test_code_at_a_url_is_left_to_the_worker(worker, admin, code, parts):
    admin(f"functions create --fqfn 'shop/orders/a b' --jar {code}")
    assert worker.configs["functions/shop/orders/a%20b"]["jar"] == code
    assert worker.form.keys() == {"functionConfig", *parts}
    assert worker.form.get("url", code.encode()) == code.encode()


def test_flags_override_a_config_file(worker, admin, tmp_path):
    (tmp_path / "source.yaml").write_text(
        """tenant: "public"
name: 007
topicName: changes
archive: app.jar
topic-name: ignored
resources: {cpu: 0.5, ram: 100}
configs:
  database.port: "3306"
  database.server.id: 184054
  table.whitelist: [a, b]
"""
    )
    done = run(*admin.words, *shlex.split("source create --source-config-file source.yaml --ram 7"))
    assert done.stdout == "Created successfully\n"
    assert "source.yaml: line 5, topic-name: Unknown key. Did you mean topicName?" in done.stderr
    assert worker.configs["sources/public/default/007"] == {
        "tenant": "public",
        "namespace": "default",
        "name": "007",
        "topicName": "changes",
        "archive": "app.jar",
        "parallelism": 1,
        "resources": {"cpu": 0.5, "ram": 7},
        "configs": {
            "database.port": "3306",
            "database.server.id": 184054,
            "table.whitelist": ["a", "b"],
        },
    }
    assert admin("sources list") == '[\n  "007"\n]\n'

    admin("sources update --source-config-file source.yaml --source-type debezium-mysql")
    assert worker.configs["sources/public/default/007"]["archive"] == "builtin://debezium-mysql"
    assert "data" not in worker.form


def test_a_config_file_has_the_values_that_pulsar_admin_reads(worker, broker, admin, tmp_path):
    values = {
        **{"yes": True, "On": True, "NO": False, "off": False, "Null": None, "0123": 83},
        **{"-0x1f": -31, "0b101": 5, "1_000": 1000, "+5": 5, "1.": 1.0, "-.5": -0.5, "1_0e2": 1e3},
        **{text: text for text in ["y", "tRue", "089", "0X1F", "0o17", "_1", "1:30", "1.2.3"]},
        "'yes'": "yes",
    }
    (tmp_path / "f.yaml").write_text(
        "name: no\njar: app.jar\nretainOrdering: yes\nparallelism: 010\ntimeoutMs: '1000'\n"
        f"logTopic: NULL\nuserConfig: {{on: [{', '.join(values)}]}}\n"
    )
    admin("functions create --function-config-file f.yaml")
    config = worker.configs["functions/public/default/no"]
    assert repr(config["userConfig"]) == repr({"on": list(values.values())})
    typed = [config.get(key) for key in ("retainOrdering", "parallelism", "timeoutMs", "logTopic")]
    assert typed == [True, 8, 1000, None]
    admin("apply -", stdin="topics: {t: {messages: [{value: {a: yes, b: 0x1F}}]}}")
    assert b'{"a":"yes","b":"0x1F"}' in first_message(broker, "t")


def first_message(broker, topic):
    route = f"/admin/v2/persistent/public/default/{topic}/examinemessage?initialPosition=earliest"
    with urllib.request.urlopen(broker.web_url + route) as reply:
        return reply.read()


def test_built_in_connectors_are_listed_by_their_kind(worker, admin):
    assert admin("sinks available-sinks").splitlines() == [
        "jdbc-postgres",
        " ".join(["Rows"] * 16),
        "Rows " * 4,
        "-" * 40,
    ]
    admin("sink create --name s -t jdbc-postgres -i t --subs-name mine --max-redeliver-count 3")
    config = worker.configs["sinks/public/default/s"]
    assert (config["sourceSubscriptionName"], config["maxMessageRetries"]) == ("mine", 3)
    assert "It has jdbc-postgres\n" in admin.fails("sinks create --name s -t debezium-mysql")


@pytest.mark.parametrize("kind", ["functions", "sources", "sinks"])
def test_the_three_kinds_share_their_verbs(worker, admin, kind):
    admin(f"{kind} create --name x --{'jar' if kind == 'functions' else 'archive'} app.jar")
    worker.changes()
    assert admin(f"{kind} status --name x --instance-id 0") == '{\n  "numRunning" : 1\n}\n'
    said = [
        admin(f"{kind} {verb} --name x") for verb in ("stop", "start --instance-id 1", "delete")
    ]
    assert said == [f"{done} successfully\n" for done in ("Stopped", "Started", "Deleted")]
    path = f"{kind}/public/default/x"
    assert worker.requests == [
        f"GET {path}/0/status",
        f"POST {path}/stop",
        f"POST {path}/1/start",
        f"DELETE {path}",
    ]
    assert "x doesn't exist (HTTP 404)" in admin.fails(f"{kind} restart --name x")
    assert "Use `create`" in admin.fails(f"{kind} localrun --broker-service-url pulsar://x")


def test_mistakes_reach_no_worker(worker, admin, tmp_path):
    (tmp_path / "bad.yaml").write_text("name: x\nparallelism: many\n")
    for line, code, reason in [
        ("functions get", 2, "Give --name"),
        ("functions get --fqfn a/b", 2, "tenant/namespace/name"),
        ("functions get --fqfn a/b/c/d", 2, "tenant/namespace/name"),
        ("functions get --fqfn a/b/c --name d", 2, "not both"),
        ("functions create --jar app.jar", 2, "no name"),
        ("functions create --name x", 2, "no code"),
        ("functions create --name x --jar app.jar --py a.py", 2, "jar or py, not both"),
        ("functions create --name x --jar none.jar", 1, "Cannot read none.jar: No such file"),
        ("functions create --name x --jar .", 1, "Is a directory"),
        (f"{CREATE} --user-config '{{a:secret}}'", 2, "Expected a JSON object"),
        (f'{CREATE} --user-config \'{{"a": "secret\'', 2, "Expected a JSON object"),
        ("sinks create --name x -a app.jar -t jdbc-postgres", 2, "archive or sinkType, not both"),
        ("sinks create --sink-config-file bad.yaml", 1, "bad.yaml: line 2, parallelism"),
        ("functions querystate --name x -k key", 1, "no store for function state"),
        ("packages delete public/default/p", 2, "Expected a package such as"),
        ("packages delete function://public/p@1", 2, "Expected a package such as"),
        (f"packages delete {PACKAGE}@1@2", 2, "Expected a package such as"),
    ]:
        complaint = admin.fails(line, code=code)
        assert reason in complaint, line
        assert "secret" not in complaint
    assert worker.requests == []


def test_a_failed_download_leaves_the_file_as_it_was(worker, admin, tmp_path):
    admin(CREATE)
    download = "functions download --name Upper --destination-file out/copy.jar"
    assert admin(download) == "Downloaded successfully\n"
    worker.code[UPPER], worker.missing_bytes = bytes(1 << 20), 1
    admin.fails(download)
    assert "HTTP 404" in admin.fails(f"packages download {PACKAGE} --path out/other.jar")
    assert {f.name: f.read_bytes() for f in (tmp_path / "out").iterdir()} == {
        "copy.jar": b"PK\0code"
    }


def test_packages(admin, tmp_path):
    said = admin(f"packages upload {PACKAGE}@1.0 --path app.jar --description Old -P a=b")
    assert said == f"The package '{PACKAGE}@1.0' uploaded from path 'app.jar' successfully\n"
    admin(f"packages upload {PACKAGE} --path app.jar --description ''")
    assert "HTTP 409" in admin.fails(f"packages upload {PACKAGE} --path app.jar --description x")
    assert admin("packages list public/default --type function") == "p\n"
    assert admin(f"packages list-versions {PACKAGE}") == "1.0\nlatest\n"
    assert admin.json(f"packages get-metadata {PACKAGE}@1.0")["properties"] == {"a": "b"}
    admin(f"packages update-metadata {PACKAGE}@1.0 -d New -c me")
    metadata = admin.json(f"packages get-metadata {PACKAGE}@1.0")
    assert (metadata["description"], metadata["contact"]) == ("New", "me")
    admin(f"packages download {PACKAGE}@1.0 --path copy.jar")
    assert (tmp_path / "copy.jar").read_bytes() == b"PK\0code"
    assert "No space left" in admin.fails(f"packages download {PACKAGE} --path /dev/full")
    assert admin(f"packages delete {PACKAGE}") == f"The package '{PACKAGE}' deleted successfully\n"
    assert admin(f"packages list-versions {PACKAGE}") == "1.0\n"

    with (tmp_path / "huge.jar").open("wb") as huge:
        huge.truncate(2 << 30)
    assert "HTTP 413" in admin.fails(f"packages upload {PACKAGE} --path huge.jar --description x")


@pytest.mark.native
def test_a_large_package_is_streamed_both_ways(admin, tmp_path):
    def peak_mb(line):
        """Of the command alone: ru_maxrss would count the Python that it was forked from."""
        command = subprocess.Popen([BINARY, *admin.words, *shlex.split(line)])
        peak = 0
        while command.poll() is None:
            with open(f"/proc/{command.pid}/status") as status:
                peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status.read()))])
            time.sleep(0.001)
        assert command.returncode == 0
        return peak >> 10

    content = os.urandom(1 << 20) * 48
    (tmp_path / "large.jar").write_bytes(content)
    most = peak_mb(f"packages upload {PACKAGE}@small --path app.jar --description x") + 24
    assert 0 < peak_mb(f"packages upload {PACKAGE} --path large.jar --description x") < most
    assert 0 < peak_mb(f"packages download {PACKAGE} --path copy.jar") < most
    assert filecmp.cmp("copy.jar", "large.jar", shallow=False)


# The init file

INIT = """namespaces:
  shop/orders:
    sources:
      feed: {archive: "source://shop/orders/feed@1", topicName: in}
    functions:
      upper:
        jar: lib/upper.jar
        className: org.example.Upper
        inputs: []
        parallelism: 2
        subscriptionPosition: Latest
    sinks:
      rows: {sinkType: jdbc-postgres, configs: {batchSize: 5}}
    packages:
      feed@1: {type: source, path: lib/feed.nar, description: Feeds}
"""
FEED, FUNCTION = "source://shop/orders/feed@1", "functions/shop/orders/upper"
CREATIONS = ["POST sinks/shop/orders/rows", f"POST {FUNCTION}", "POST sources/shop/orders/feed"]


@pytest.fixture
def init(tmp_path):
    (tmp_path / "conf/lib").mkdir(parents=True)
    (tmp_path / "conf/lib/upper.jar").write_text("upper 1")
    (tmp_path / "conf/lib/feed.nar").write_text("feed 1")
    (tmp_path / "conf/init.yaml").write_text(INIT)
    return tmp_path / "conf/init.yaml"


def failed_start(tmp_path, init, **settings):
    broker = Broker(tmp_path, flags=["--init", init], **settings)
    done = run(*broker.command()[1:])
    assert done.returncode == 1, done.stderr
    assert "is ready" not in done.stderr
    return done.stderr


def test_apply_changes_only_what_differs(worker, admin, init):
    def apply():
        return admin("apply conf/init.yaml").splitlines()

    plan = admin(f"apply {init} --dry-run").splitlines()
    assert plan == [
        "Create tenant shop",
        "Create namespace shop/orders",
        f"Upload package {FEED}",
        "Create sink shop/orders/rows",
        "Create function shop/orders/upper",
        "Create source shop/orders/feed",
        "This was a dry run: nothing has changed",
    ]
    assert (worker.changes(), admin("packages list shop/orders --type source")) == ([], "")
    assert apply() == plan[:-1]
    assert (worker.changes(), worker.code[FUNCTION]) == (CREATIONS, b"upper 1")
    assert (admin(f"apply {init}"), worker.changes()) == ("Nothing to change\n", [])

    (init.parent / "lib/upper.jar").write_text("upper 2")
    assert (apply(), worker.code[FUNCTION]) == (["Update function shop/orders/upper"], b"upper 2")
    (init.parent / "lib/feed.nar").write_text("feed 2")
    assert apply() == [f"Update package {FEED}", "Update source shop/orders/feed"]
    assert admin(f"packages download {FEED} --path /dev/stdout").startswith("feed 2")
    assert admin(f"packages list-versions {FEED}") == "1\n"
    init.write_text(INIT.replace("Feeds", "Eats").replace("batchSize: 5", "batchSize: 6"))
    assert apply() == [f"Update package {FEED}", "Update sink shop/orders/rows"]
    admin("functions update --fqfn shop/orders/upper --parallelism 9")
    assert apply() == ["Update function shop/orders/upper"]
    assert worker.configs[FUNCTION]["parallelism"] == 2

    worker.kept_fields = {"subscriptionPosition"}
    init.write_text(init.read_text().replace("Latest", "Earliest"))
    kept = "shop/orders/upper. The worker keeps its old subscriptionPosition until it is deleted"
    assert apply() == [f"Update function {kept}"]
    worker.changes()
    assert (apply(), worker.changes()) == ([f"Leave function {kept}"], [])


def test_a_removed_key_has_its_default_or_is_named(worker, admin, init):
    text = "namespaces: {shop/orders: {functions: {upper: {jar: lib/upper.jar, %s}}}}"
    init.write_text(text % "parallelism: 2, userConfig: {a: 1}, logTopic: log, output: out")
    admin(f"apply {init}")
    init.write_text(text % "")
    kept = "shop/orders/upper. The worker keeps its old logTopic and output until it is deleted\n"
    assert admin(f"apply {init}") == f"Update function {kept}"
    config = worker.configs[FUNCTION]
    assert (config["parallelism"], config["userConfig"]) == (1, {})
    assert admin(f"apply {init}") == f"Leave function {kept}"


CHAIN = """topics:
  in: {partitions: 2, messages: [first, second]}
namespaces:
  public/default:
    sources:
      feed: {sourceType: debezium-mysql, topicName: in}
    functions:
      upper: {jar: lib/upper.jar, %s}
"""


@pytest.mark.parametrize(
    ("inputs", "subscription"),
    [
        ("inputs: [in]", "public/default/upper"),
        ("topicsPattern: 'persistent://public/default/i.*', subName: s", "s"),
    ],
)
def test_messages_and_sources_wait_for_a_function_to_subscribe(
    worker, broker, admin, init, inputs, subscription
):
    def subscribe(partition):
        schema = pulsar.schema.StringSchema()
        return client.subscribe(f"in-partition-{partition}", subscription, schema=schema)

    def await_polls():
        worker.requests.clear()
        eventually(lambda: len(worker.requests) > 2)

    init.write_text(CHAIN % inputs)
    client = broker.client()
    with ThreadPoolExecutor() as pool:
        applying = pool.submit(admin, f"apply {init}")
        eventually(lambda: worker.configs)
        consumers = [subscribe(0)]
        await_polls()
        assert list(worker.configs) == ["functions/public/default/upper"]
        consumers.append(subscribe(1))
    assert applying.result().splitlines()[1:] == [
        "Create function public/default/upper",
        "Publish 2 first messages to persistent://public/default/in",
        "Create source public/default/feed",
    ]
    assert [each.receive(5000).value() for each in consumers] == ["first", "second"]
    position = worker.configs["functions/public/default/upper"].get("subscriptionPosition")
    assert position == ("Earliest" if "Pattern" in inputs else None)

    worker.instance = RUNNING | {"running": False, "error": "No database"}
    assert "Leave function public/default/upper. Its instance 0 has failed: No database" in admin(
        f"apply {init}"
    )
    worker.instance = STOPPED
    assert admin(f"apply {init}") == "Nothing to change\n"
    client.close()


def test_first_messages_must_suit_the_schema_of_a_function(worker, broker, admin, init):
    class Order(pulsar.schema.Record):
        id = pulsar.schema.Long()

    init.write_text(CHAIN.replace("first,", "{value: {id: 1}},") % "inputs: [in]")
    client = broker.client()
    with ThreadPoolExecutor() as pool:
        applying = pool.submit(run, *admin.words, "apply", init)
        eventually(lambda: worker.configs)
        schema = pulsar.schema.AvroSchema(Order)
        consumer = client.subscribe("in", "public/default/upper", schema=schema)
    assert "messages[1]: It does not suit the topic's schema" in applying.result().stderr
    init.write_text(init.read_text().replace(", second", ""))
    assert "Publish 1 first message" in admin(f"apply {init}")
    assert consumer.receive(5000).value().id == 1
    client.close()


def test_a_start_keeps_the_first_messages_for_its_functions(worker, tmp_path, init):
    init.write_text(CHAIN % "inputs: [in]")
    port = free_port()
    broker = Broker(
        tmp_path,
        flags=["--init", init],
        functionWorkerWebServiceURL=worker.url,
        brokerServicePort=port,
    )
    client = pulsar.Client(f"pulsar://127.0.0.1:{port}")
    try:
        with ThreadPoolExecutor() as pool:
            starting = pool.submit(broker.start)
            eventually(lambda: worker.configs)
            client.create_producer("in").send(b"early")
            assert not broker.ready.exists()
            consumer = client.subscribe("in", "public/default/upper")
        starting.result()
        assert {consumer.receive(5000).data() for _ in range(2)} == {b"first", b"second"}
    finally:
        client.close()
        broker.stop()


@pytest.mark.parametrize(("error", "reason"), [("No database", "No database"), ("", "no reason")])
def test_an_instance_that_cannot_start_fails_each_start(worker, tmp_path, init, error, reason):
    init.write_text(CHAIN % "inputs: [in]")
    worker.instance = RUNNING | {"running": False, "error": error}
    for _ in range(2):
        complaint = failed_start(tmp_path, init, functionWorkerWebServiceURL=worker.url)
        assert re.search(f"line 8, .*upper: Its instance 0 has failed: .*{reason}", complaint)
        assert "Publish" not in complaint


def test_a_function_comes_after_those_that_read_its_output(admin, init):
    init.write_text(
        """namespaces:
  public/default:
    functions:
      a: {jar: lib/upper.jar, inputs: [in], output: persistent://public/default/b}
      b: {jar: lib/upper.jar, inputs: [b], output: c1}
      c: {jar: lib/upper.jar, topicsPattern: public/default/c.*, output: c2}
"""
    )
    plan = admin(f"apply {init} --dry-run").splitlines()
    assert plan[:-1] == [f"Create function public/default/{name}" for name in "cba"]


def test_a_refused_package_leaves_the_old_one(worker, start_broker, init):
    admin = Admin(start_broker(functionWorkerWebServiceURL=worker.url, httpMaxRequestSize=1 << 20))
    admin(f"apply {init}")
    os.truncate(init.parent / "lib/feed.nar", 2 << 20)
    assert "HTTP 413" in admin.fails(f"apply {init}")
    assert admin(f"packages download {FEED} --path /dev/stdout").startswith("feed 1")
    assert admin(f"packages list-versions {FEED}") == "1\n"

    # A kill in the midst of a replacement can leave it deleted, and nothing else.
    admin(f"packages delete {FEED}")
    (init.parent / "lib/feed.nar").write_text("feed 2")
    assert admin(f"apply {init}") == f"Upload package {FEED}\nUpdate source shop/orders/feed\n"


def test_without_a_worker_apply_changes_nothing(start_broker, init):
    admin = Admin(start_broker())
    assert re.search(r"line 13, .*rows: .*--functions", admin.fails(f"apply {init}"))
    assert "shop" not in admin("tenants list")


def test_the_route_reads_no_file_for_its_caller(worker, broker, init):
    text = INIT.replace("lib/", f"{init.parent}/lib/").encode()
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.urlopen(f"{broker.web_url}/geminga/v1/setup", text)
    assert b"line 5, namespaces.shop/orders.functions: This route" in refusal.value.read()
    urllib.request.urlopen(f"{broker.web_url}/geminga/v1/setup?skipFunctions=true", text)
    assert broker.admin("GET", "/admin/v3/packages/source/shop/orders") == []
    assert worker.requests == []


def test_an_export_says_what_it_leaves_out(start_broker, tmp_path):
    admin = Admin(start_broker())
    assert admin("export") == "{}\n"
    admin(f"packages upload {PACKAGE} --path app.jar --description x")
    assert "packages" in admin.json("export --format json")["x-omitted"]
    assert admin("apply -", stdin=admin("export")) == "Nothing to change\n"


def test_an_export_leaves_out_the_records_of_a_worker(admin):
    records = (
        "a/b/metadata: {}, a/b/assignments: {}, a/b/coordinate: {subscriptions: [participants]}"
    )
    admin("apply -", stdin=f"topics: {{{records}}}")
    assert admin.json("export --format json").keys() == {"tenants", "x-omitted"}
    admin("topics create a/b/mine")
    exported = admin.json("export --format json")
    assert (list(exported["namespaces"]), list(exported["topics"])) == (["a/b"], ["a/b/mine"])


def test_the_broker_is_ready_once_all_is_set_up(worker, tmp_path, init):
    broker = Broker(
        tmp_path,
        flags=["--init", init, "--test-controls"],
        functionWorkerWebServiceURL=worker.url,
        webServicePort=free_port(),
    )
    broker.web_url = f"http://127.0.0.1:{broker.settings['webServicePort']}"
    worker.refusal = 503, "Leader not yet ready"
    starting = threading.Thread(target=broker.start)
    starting.start()
    try:
        eventually(lambda: len(worker.requests) > 1)
        assert not broker.ready.exists()
        assert broker.request("GET", "/geminga/v1/health")[0] == 503
        worker.refusal = None
        starting.join()
        assert worker.changes() == CREATIONS

        worker.configs.clear()
        broker.admin("POST", "/geminga/v1/reset")
        assert worker.changes() == CREATIONS
        assert broker.admin("GET", "/admin/v3/packages/source/shop/orders") == ["feed"]

        worker.refusal = 400, "No such class"
        assert "No such class" in broker.request("POST", "/geminga/v1/reset")[1]["reason"]
    finally:
        broker.stop()


def test_a_restart_changes_nothing(worker, start_broker, init):
    broker = start_broker(flags=["--init", init], functionWorkerWebServiceURL=worker.url)
    broker.stop()
    broker.start()
    assert worker.changes() == CREATIONS
    assert broker.log.read_text().count(f"package {FEED}") == 1


def test_a_stop_while_waiting_for_the_worker_is_no_failure(worker, tmp_path, init):
    worker.refusal = 503, "Leader not yet ready"
    broker = Broker(tmp_path, flags=["--init", init], functionWorkerWebServiceURL=worker.url)
    with subprocess.Popen(broker.command()) as process:
        try:
            eventually(lambda: worker.requests)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_broker_logs_in_to_itself(start_broker, tmp_path, init, certs):  # noqa: F811
    init.write_text("namespaces: {public/default: {packages: {p: {path: lib/upper.jar}}}}")
    output("tokens", "create-secret-key", "--output", "secret.key")
    key = f"file://{tmp_path}/secret.key"
    token = output("tokens", "create", "--secret-key", key, "--subject", "root").strip()
    settings = {
        "authenticationEnabled": "true",
        "authenticationProviders": TOKEN_PROVIDER,
        "tokenSecretKey": key,
    }
    assert "brokerClientAuthenticationPlugin" in failed_start(tmp_path, init, **settings)
    broker = start_broker(
        flags=["--init", init],
        brokerClientAuthenticationPlugin="AuthenticationToken",
        brokerClientAuthenticationParameters=f"token:{token}",
        webServicePort="",
        **tls_settings(certs),
        **settings,
    )
    broker.web_url = broker.web_url_tls
    login = f"--auth-plugin token --auth-params token:{token} --tls-trust-cert-path {certs}/ca.pem"
    assert Admin(broker)(f"packages list-versions {PACKAGE} {login}") == "latest\n"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("className", "classname", r"line 8, .*Did you mean className\?"),
        ("lib/upper.jar", "upper.jar", r"line 7, .*Cannot read .*conf/upper.jar"),
        ("lib/feed.nar", "lib", r"line 15, .*Is a directory"),
        ("parallelism: 2", "parallelism: two", r"line 10, .*parallelism"),
        ("parallelism: 2", "name: lower", r"line 10, .*makes this 'upper'"),
        ("Latest", "Newest", r"line 11, .*Latest or Earliest"),
        ("[]", "in", r"line 9, .*Expected a list"),
        ("sinkType: jdbc-postgres, ", "", r"line 13, .*has no code"),
        ("feed@1:", "feed@1@2:", r"line 15, .*Expected a package"),
        ("    sinks", "    sink", r"line 12, .*Did you mean sinks\?"),
    ],
)
def test_a_mistake_fails_the_start_with_its_line(worker, tmp_path, init, old, new, reason):
    init.write_text(INIT.replace(old, new))
    complaint = failed_start(tmp_path, init, functionWorkerWebServiceURL=worker.url)
    assert re.search(f"Nothing was applied .*{reason}", complaint)
    assert worker.requests == []


def test_a_start_fails_without_a_worker_or_with_its_reason(worker, tmp_path, init):
    assert re.search(r"line 13, .*A sink needs a worker", failed_start(tmp_path, init))
    worker.refusal = 400, "Built-in sink is not available"
    complaint = failed_start(tmp_path, init, functionWorkerWebServiceURL=worker.url)
    assert re.search(r"line 13, .*rows: Built-in sink is not available", complaint)
