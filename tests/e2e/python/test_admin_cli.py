"""`geminga admin` against a real broker."""

import http.server
import json
import re
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import NAMESPACE, TOPICS, eventually, publish, publish_async
from tools import complaint, output, run

FULL = "persistent://public/default"
# What these ask for, Geminga refuses with its reason.
ONLY_FOR_PULSAR = {
    "update-migration-state",
    "update-cluster-migration",
    "allocator-stats",
}


class Admin:
    def __init__(self, broker):
        self.words = ["admin", "--admin-url", broker.web_url]

    def __call__(self, line, **options):
        return output(*self.words, *shlex.split(line), **options)

    def json(self, line):
        return json.loads(self(line))

    def fails(self, line, **options):
        return complaint(*self.words, *shlex.split(line), **options)


@pytest.fixture
def admin(broker):
    return Admin(broker)


@pytest.fixture(scope="module")
def verbs():
    """The requests and the example of every verb, from the manual."""
    manual = output("manual").replace("\\-", "-").replace("\\&", "").replace("\\(aq", "'")
    verb = r"^Request: (.*)\n.br\n.EX\n  geminga admin (?!export|apply|reset)(.*)"
    found = re.findall(verb, manual, re.MULTILINE)
    assert len(found) == len(re.findall(r'^.SS "geminga admin \S+ ', manual, re.MULTILINE)) > 400
    return found


def test_coordinator_stats_keep_the_order_of_javas_fields(admin):
    fields = "state leastSigBits lowWaterMark ongoingTxnSize recoverStartTime recoverEndTime"
    first = admin("transactions coordinator-stats").splitlines()[0]
    assert re.findall(r"(\w+)=", first) == fields.split()


def test_every_policy_has_its_verbs(broker, verbs):
    requests = " ".join(request for request, _ in verbs).replace("{local}", "{topic}") + " "
    routes = [
        (method.upper(), re.search(r".*(\{namespace}|\{topic})(.*)", path).expand(r"\1\2"))
        for path, operations in broker.admin("GET", "/geminga/v1/openapi.json")["paths"].items()
        for method, operation in operations.items()
        if "x-policy" in operation and method != "delete"
    ]
    assert len(routes) > 120
    for method, path in routes:
        assert re.search(rf"{method} \S*{re.escape(path)} ", requests), f"No verb {method} {path}"


def test_every_example_reaches_a_route(broker, client, admin, verbs, tmp_path):
    (tmp_path / "schema.json").write_text('{"type": "STRING", "schema": ""}')
    admin("topics create-subscription my-topic -s my-sub")
    publish(client, ["a", "b"], "my-topic")

    def problem(example):
        ending = ["--rate", "0"] if " tail " in example else []  # Its route refuses that.
        done = run(*admin.words, *shlex.split(example), *ending, cwd=tmp_path)
        unserved = re.search(r"No such route|does not take|HTTP 50[01]", done.stderr)
        if example.split()[1] in ONLY_FOR_PULSAR:
            return "HTTP 501" not in done.stderr and f"{example} is served now"
        return (unserved or done.returncode not in (0, 1)) and f"{example}: {done.stderr}"

    # Those that would take the ground from under the others go last.
    examples = [example for _, example in verbs if example != "brokers shutdown"]
    last = [
        each for each in examples if re.search(r" (delete|migrate|terminate|unsubscribe) ", each)
    ]
    with ThreadPoolExecutor(4) as pool:
        problems = list(pool.map(problem, [each for each in examples if each not in last]))
    assert "".join(filter(None, [*problems, *map(problem, last)])) == ""

    assert admin("brokers shutdown") == "Successfully shutdown broker gracefully\n"
    assert broker.process.wait(30) == 0


def test_every_policy_example_sets_what_get_shows_and_remove_undoes(admin, verbs):
    admin("topics create my-topic")
    admin("resourcegroups create my-group")
    examples = {" ".join(example.split()[:2]): example for _, example in verbs}
    stems = [
        m.groups()
        for name in examples
        if (m := re.match(r"(namespaces|topicPolicies) set-(.*)", name))
    ]
    # Removing the offload policies also removes the thresholds that other examples leave.
    stems.sort(key=lambda each: each[1] != "offload-policies")
    unchanged = set()
    for group, stem in stems:
        get, remove = examples.get(f"{group} get-{stem}"), examples.get(f"{group} remove-{stem}")
        before = admin(get)
        admin(examples[f"{group} set-{stem}"])
        if admin(get) == before:
            unchanged.add(stem)
        remove = remove or examples.get(f"{group} clear-{stem}")
        if remove:
            admin(remove)
            assert admin(get) == before, stem
    switches = {"is-allow-auto-update-schema", "is-allow-auto-update-schema-with-replicator"}
    assert unchanged == {"clusters", *switches}, "Only these set the default"


def test_tenants_and_namespaces(broker, admin):
    admin("tenants create acme -r alice,bob")
    admin("tenants update acme --admin-roles carol")
    assert (
        admin("tenants get acme")
        == '{\n  "adminRoles" : [ "carol" ],\n  "allowedClusters" : [ "standalone" ]\n}\n'
    )
    admin("namespaces create acme/web --bundles 2")
    assert admin("namespaces list acme") == "acme/web\n"
    assert admin.json("namespaces bundles acme/web")["numBundles"] == 2
    admin("namespaces split-bundle acme/web -b 0x00000000_0x80000000")
    assert admin.json("namespaces bundles acme/web")["numBundles"] == 3

    admin("namespaces grant-permission acme/web --role 'a b/c' --actions produce")
    assert admin("namespaces permissions acme/web") == "a b/c    [produce]\n"
    admin("namespaces set-anti-affinity-group acme/web -g east")
    assert admin("namespaces get-anti-affinity-group acme/web") == "east\n"

    assert "already exist" in admin.fails("tenants create acme")
    admin("namespaces delete acme/web")
    admin("tenants delete acme")
    assert "acme" not in broker.admin("GET", "/admin/v2/tenants")


@pytest.mark.parametrize(
    ("flags", "minutes", "megabytes"),
    [
        ("-t 3h -s 10G", 180, 10240),
        ("--time=1w --size=2t", 10080, 2 << 20),
        ("-t -1 -s -1", -1, -1),
        ("-t 1.5h -s 10GB", 90, 10240),
        ("-t unlimited -s 1GiB", -1, 1024),
    ],
)
def test_sizes_and_times_take_suffixes(broker, admin, flags, minutes, megabytes):
    admin(f"namespaces set-retention {flags} public/default")
    expected = {"retentionTimeInMinutes": minutes, "retentionSizeInMB": megabytes}
    assert broker.admin("GET", f"{NAMESPACE}/retention") == expected


def test_policies_at_both_levels(broker, admin):
    admin("topics create t")
    admin("namespaces set-message-ttl public/default -ttl 2m")
    assert admin("topicPolicies get-message-ttl t") == "null\n"
    assert admin("topicPolicies get-message-ttl t --applied") == "120\n"
    admin("topics set-message-ttl t -t 10s")
    assert broker.admin("GET", f"{TOPICS}/t/messageTTL") == 10

    admin("namespaces set-backlog-quota public/default -lt 1h -t message_age -p producer_exception")
    assert re.match(
        r"message_age    BacklogQuotaImpl\(.*limitTime=3600",
        admin("namespaces get-backlog-quotas public/default"),
    )
    admin("namespaces remove-backlog-quota public/default -t message_age")
    assert broker.admin("GET", f"{NAMESPACE}/backlogQuotaMap") == {}

    admin("topicPolicies set-subscription-dispatch-rate t -s one -md 7")
    assert broker.admin("GET", f"{TOPICS}/t/one/dispatchRate")["dispatchThrottlingRateInMsg"] == 7
    assert admin("topicPolicies get-subscription-dispatch-rate t") == "null\n"


def test_replicators_are_denied_schemas_by_pulsars_flag(admin):
    verb = "is-allow-auto-update-schema"
    assert admin.json(f"namespaces get-{verb}-with-replicator public/default") is True
    admin(f"namespaces set-{verb} public/default --disable --enable-for-replicator=false")
    admin(f"namespaces set-{verb} public/default --disable")
    assert admin.json(f"namespaces get-{verb}-with-replicator public/default") is False


def test_entry_filters_and_the_storage_limit(broker, admin):
    flags = "-efn property-match --desc d --entry-filters-dir f"
    admin(f"namespaces set-entry-filters public/default {flags}")
    assert broker.admin("GET", f"{NAMESPACE}/entryFilters") == {
        "entryFilterNames": "property-match"
    }
    admin("namespaces set-storage-limit public/default --size 2G")
    assert broker.admin("GET", "/geminga/v1/namespaces/public/default/storageLimit") == {
        "sizeInMB": 2048
    }


def test_topics(broker, admin):
    admin("topics create-partitioned-topic p -p 2 -m team=a=b")
    admin("topics update-partitioned-topic p -p 3")
    admin("topics create 'odd name?#%'")
    admin("non-persistent create-partitioned-topic non-persistent://public/default/n -p 1")
    assert admin("topics get-properties p") == "team    a=b\n"
    assert admin("topics list-partitioned-topics public/default").split() == [
        f"{FULL}/p",
        f"non-{FULL}/n",
    ]
    assert admin("topics list public/default -td persistent").splitlines() == [
        f"{FULL}/odd name?#%",
        *(f"{FULL}/p-partition-{i}" for i in range(3)),
    ]
    assert (
        admin("topics partitioned-lookup p").splitlines()[2]
        == f"{FULL}/p-partition-2    {broker.url}"
    )
    assert admin("topics partitioned-terminate p").count("successfully terminated at") == 3
    admin("topics delete-partitioned-topic p")
    admin("topics delete 'odd.*' --regex")
    assert broker.admin("GET", TOPICS) == []


def test_scalable_topics(admin):
    name = "topic://public/default/t"
    created = admin("scalable-topics create t -s 2 -p team=a&b,tier=1")
    assert created == f"Created scalable topic {name} with 2 segment(s)\n"
    admin("scalable-topics create other")
    assert admin("scalable-topics list public/default -p team=a&b -p tier=1") == name + "\n"
    admin("scalable-topics create-subscription t -s s")
    admin("scalable-topics split-segment t -s 1")
    assert re.search(r"to timestamp \d+$", admin("scalable-topics seek t -s s -t 1h"))
    assert "not adjacent" in admin.fails(
        "scalable-topics merge-segments t --segment-id-1 0 --segment-id-2 3"
    )
    segment = admin.json("scalable-topics stats t")["layout"]["segments"]["3"]["name"]
    assert list(admin.json(f"scalable-topics segment-stats {segment}")["subscriptions"]) == ["s"]
    admin("scalable-topics set-auto-scale-policy t --max-segments 4")
    assert admin.json("scalable-topics get-metadata t")["autoScalePolicy"] == {"maxSegments": 4}
    admin(f"topicPolicies set-max-producers {name} -p 3")
    assert admin(f"topicPolicies get-max-producers {name}") == "3\n"


def test_cursors_and_messages(broker, client, admin):
    admin("topics create-subscription t -s s -m earliest -p a=b")
    ids = publish(client, list("abcde"))
    third = f"{ids[2].ledger_id()}:{ids[2].entry_id()}"
    assert admin("topics get-subscription-properties t -s s") == '{"a":"b"}\n'
    for line, backlog in [
        ("skip t -s s -n 1", 4),
        (f"reset-cursor t -s s -m {third}", 3),
        (f"reset-cursor t -s s -m {third} -e", 2),
        ("clear-backlog t -s s", 0),
        ("reset-cursor t -s s -t 1h", 5),
        ("expire-messages t -s s -t 1h", 5),
    ]:
        run(*admin.words, "topics", *line.split())
        assert admin.json("topics stats t")["subscriptions"]["s"]["msgBacklog"] == backlog, line
    assert admin.json("topics analyze-backlog t -s s")["messages"] == 5

    peeked = admin("topics peek-messages t -s s -n 9")
    assert re.findall(r"\|(\w) +\|\n", peeked) == list("abcde")
    shown = admin(f"topics get-message-by-id t -l {ids[2].ledger_id()} -e {ids[2].entry_id()}")
    assert re.match(rf"Message ID: {third}\nPublish time: \d{{13}}\n", shown)
    assert "|00000000| 63                                              |c               |" in shown

    admin("namespaces clear-backlog public/default", stdin="n\n")
    assert broker.subscription()["msgBacklog"] == 5
    admin("namespaces clear-backlog public/default", stdin="y\n")
    assert broker.subscription()["msgBacklog"] == 0
    assert admin("topics peek-messages t -s s") == ""
    assert admin("topics compact t") == f"Topic compaction requested for {FULL}/t\n"
    assert admin("topics compaction-status t -w") == "Compaction was a success\n"


def test_peeking_takes_a_batch_apart(client, admin):
    admin("topics create-subscription t -s s")
    producer = client.create_producer(
        "t", batching_enabled=True, batching_max_messages=3, batching_max_publish_delay_ms=60_000
    )
    results = publish_async(producer, "xyz", properties={"k": "v"})
    eventually(lambda: len(results) == 3)
    peeked = admin("topics peek-messages t -s s -n 2")
    assert re.findall(r"Batch Message ID: \d+:0:(\d)", peeked) == ["0", "1"]
    assert peeked.count("\nk    v\n") == 2


def test_schemas(admin):
    record = {"type": "record", "name": "R", "fields": [{"name": "a", "type": "int"}]}
    admin("schemas upload t -f -", stdin=json.dumps({"type": "AVRO", "schema": json.dumps(record)}))
    latest = admin.json("schemas get t")
    assert (latest["version"], latest["schemaInfo"]["schema"]) == (0, record)
    assert admin.json("schemas get t -v 0")["type"] == "AVRO"
    assert "HTTP" in admin.fails(
        "schemas compatibility t -f -", stdin='{"type": "STRING", "schema": ""}'
    )
    admin("schemas delete t")
    assert "HTTP 404" in admin.fails("schemas get t")


def test_brokers(broker, admin):
    assert admin("brokers healthcheck") == "ok\n"
    assert admin("clusters list --current") == "standalone(*)\n"
    admin("topics create t")
    owned = admin(f"brokers namespaces standalone --url {broker.web_url}")
    assert re.search(
        r"public/default/0x\w+    \[broker_assignment=shared is_controlled=false is_active=true\]",
        owned,
    )
    admin("brokers update-dynamic-config -c dispatchThrottlingRatePerTopicInMsg -v 5")
    assert admin("brokers get-all-dynamic-config") == "dispatchThrottlingRatePerTopicInMsg    5\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("topic list", "Did you mean topics?"),
        ("topics stast t", "Did you mean stats?"),
        ("namespaces retention", "get-retention, set-retention or remove-retention"),
        ("topics delete t --froce", "Did you mean --force?"),
        ("topics stats", "Give TOPIC"),
        ("topics stats a b", "Unexpected argument 'b'"),
        ("topics skip t -s s", "Give --count"),
        ("topics skip t -s s -n", "-n needs a value"),
        ("topics unsubscribe t -s ''", "--subscription is empty"),
        ("topics reset-cursor t -s s -m 3", "--messageId: Expected ledgerId:entryId"),
        ("namespaces create lonely", "Expected tenant/namespace"),
        ("namespaces set-deduplication a/b -e -d", "Give either --enable or --disable"),
        ("namespaces set-retention a/b -t 3x -s 1G", "--time: Expected a time"),
        ("namespaces set-retention a/b -t 1h -s 500K", "at least 1M"),
        ("namespaces set-retention a/b -t 1h -s 99999999999T", "--size: 99999999999T is too large"),
        ("namespaces set-backlog-quota a/b -p producer_exception", "needs --limit"),
        ("resource-quotas get -n a/b", "--namespace needs --bundle"),
    ],
)
def test_a_bad_command_line_is_explained_before_any_request(line, words):
    assert words in complaint("admin", "--admin-url", "nowhere", *shlex.split(line), code=2)


def test_errors_give_the_reason(broker, admin):
    assert re.search(r"not found.*\(HTTP 404\)", admin.fails("topics stats absent"), re.IGNORECASE)
    broker.stop()
    assert broker.web_url in admin.fails("brokers healthcheck")


def test_a_redirect_keeps_the_method_the_body_and_the_login():
    seen = []

    class Redirector(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            seen.append((self.path, body, self.headers["Authorization"]))
            self.send_response(204 if self.path == "/owner" else 307)
            self.send_header("Location", f"http://localhost:{self.server.server_port}/owner")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Redirector) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        line = f"admin --admin-url http://127.0.0.1:{server.server_port}/ --auth-plugin basic"
        line += " --auth-params userId:a,password:b topics update-partitioned-topic t -p 8"
        output(*line.split())
        server.shutdown()
    assert seen == [(path, b"8", "Basic YTpi") for path in (f"{TOPICS}/t/partitions", "/owner")]


@pytest.mark.parametrize("words", [[], ["topics"], ["topics", "delete"]])
def test_help_explains_the_command_that_follows_it(words):
    wanted = output("admin", *words, "--help")
    assert output("admin", "help", *words) == output("help", "admin", *words) == wanted
