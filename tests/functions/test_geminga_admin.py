"""`geminga admin` and the init file, against the real worker."""

import json
import shutil

import pulsar
import pytest
from harness import TOPICS, Broker
from pipeline import EXCLAIM, PATIENCE_S, await_running, instance, trigger
from pulsar_admin import PulsarAdmin
from samples import JAR, NAR, jar_with_prefix
from tools import run


class GemingaAdmin(PulsarAdmin):
    def __init__(self, broker):
        super().__init__(None, broker)

    def run(self, command, *more):
        done = run("admin", "--admin-url", self.broker.web_url, *command.split(), *more)
        return done.returncode, (done.stdout + done.stderr).strip()


def test_the_verbs_do_what_pulsar_admins_do(admin, broker, pipeline, tmp_path):
    ours = GemingaAdmin(broker)
    config = tmp_path / "twin.yaml"
    config.write_text(
        f"jar: {JAR}\nclassName: samples.Exclaim\ninputs: [a, b]\ncleanupSubscription: off\n"
        "userConfig: {mark: '?', n: 1, on: [yes, y, 0123, 089, 0x1F, 0b11, 1_000, .5, Null]}\n"
    )
    flags = "--retain-ordering --timeout-ms 9000 --max-message-retries 2 --dead-letter-topic dead"
    twins = []
    for name, each in [("theirs", admin), ("ours", ours)]:
        each(f"functions create --name {name} {flags} --function-config-file", config)
        twins.append(admin.json(f"functions get --name {name}") | {"name": ""})
        assert each(f"functions delete --name {name}") == "Deleted successfully"
    assert twins[0] == twins[1]

    pipeline.create(ours)
    pipeline.feed(["a"])
    pipeline.expect(["a!"])
    for kind, name in [("functions", "exclaim"), ("sources", "folder"), ("sinks", "file")]:
        assert ours(f"{kind} list") == admin(f"{kind} list")
        assert ours(f"{kind} available-{kind}") == admin(f"{kind} available-{kind}")
        assert ours(f"{kind} reload") == ""
        shown = ours.json(f"{kind} get --name {name}")
        assert shown["name"] == name
        assert ours(f"{kind} stop --name {name}") == "Stopped successfully"
        await_running(ours, kind, name, instances=0)
        assert ours(f"{kind} start --name {name} --instance-id 0") == "Started successfully"
        await_running(ours, kind, name)
    assert "public/default/exclaim:0" in ours("functions-worker get-function-assignments")
    assert ours.json("functions-worker get-cluster") == admin.json("functions-worker get-cluster")
    for each in (ours, admin):
        assert each("functions-worker function-stats").count('{\n  "name" : "public/default/') == 3

    newer = jar_with_prefix(tmp_path, "new-")
    ours("functions update --name exclaim --user-config", '{"mark": "?"}', "--jar", newer)
    assert trigger(ours, "é") == "new-é?"
    assert ours.json("functions stats --name exclaim")["receivedTotal"] == 1
    ours("functions download --name exclaim --destination-file", tmp_path / "copy.jar")
    assert (tmp_path / "copy.jar").read_bytes() == newer.read_bytes()
    assert "already exists" in ours.complaint(f"functions create {EXCLAIM} --jar", JAR)
    assert "HTTP 400" in ours.complaint("sinks create --name bad -i in -a", config)


@pytest.fixture
def init(tmp_path, pipeline, monkeypatch):
    monkeypatch.setattr(Broker, "patience_s", PATIENCE_S)
    shutil.copy(JAR, tmp_path / "function.jar")
    shutil.copy(NAR, tmp_path / "connector.nar")
    path = tmp_path / "init.yaml"
    path.write_text(
        f"""namespaces:
  public/default:
    packages:
      exclaim@1: {{path: function.jar}}
    sources:
      folder: {{archive: connector.nar, topicName: in, configs: {{folder: {pipeline.folder}}}}}
    functions:
      exclaim:
        jar: function://public/default/exclaim@1
        className: samples.Exclaim
        inputs: [in]
        output: out
        subscriptionPosition: Earliest
        userConfig: {{mark: "!", count: 1, nested: {{list: [1.5, true]}}}}
    sinks:
      file:
        archive: connector.nar
        inputs: [out]
        sourceSubscriptionPosition: Earliest
        processingGuarantees: ATLEAST_ONCE
        configs: {json.dumps({"file": str(pipeline.file)})}
"""
    )
    return path


def test_an_init_file_is_deployed_once(init, pipeline, start_broker, tmp_path):
    def changes():
        """What the broker has logged of the init file's changes since the last call."""
        lines = broker.log.read_text().splitlines()
        broker.log.write_text("")
        return [line.split(f"{init}: ")[1] for line in lines if f"{init}: " in line]

    broker = start_broker(flags=["--init", init])
    admin = GemingaAdmin(broker)
    assert changes() == [
        "Upload package function://public/default/exclaim@1",
        "Create sink public/default/file",
        "Create function public/default/exclaim",
        "Create source public/default/folder",
    ]
    pipeline.feed(["a"])
    pipeline.expect(["a!"])
    assert admin("apply", init) == "Nothing to change"
    assert instance(admin)["numReceived"] == 1

    shutil.copy(jar_with_prefix(tmp_path, "new-"), tmp_path / "function.jar")
    assert admin("apply", init).splitlines() == [
        "Update package function://public/default/exclaim@1",
        "Update function public/default/exclaim",
    ]
    assert trigger(admin) == "new-x!"

    broker.stop()
    init.write_text(init.read_text().replace('mark: "!"', 'mark: "?"'))
    broker.start()
    assert changes() == ["Update function public/default/exclaim"]
    assert trigger(admin, "y") == "new-y?"

    init.write_text(init.read_text().replace("userConfig:", "#"))
    assert admin("apply", init) == "Update function public/default/exclaim"
    assert trigger(admin, "w") == "new-w!"
    assert admin("apply", init) == "Nothing to change"
    assert "public/functions" not in admin("export")

    admin("functions stop --name exclaim")
    await_running(admin, instances=0)
    init.write_text(init.read_text().replace("#", "userConfig:"))
    assert admin("apply", init) == "Update function public/default/exclaim"
    admin("functions start --name exclaim")

    init.write_text(init.read_text().replace("inputs: [in]", "inputs: [other]"))
    assert "Input Topics cannot be altered" in admin.complaint("apply", init)
    assert trigger(admin, "z") == "new-z?"


def test_a_reset_deploys_the_init_file_again(init, pipeline, start_broker):
    broker = start_broker(flags=["--init", init, "--test-controls"])
    admin = GemingaAdmin(broker)
    admin("functions delete --name exclaim")
    admin("topics create stray")
    admin("reset")
    assert admin("functions list") == "exclaim"
    assert "persistent://public/default/stray" not in broker.admin("GET", TOPICS)
    pipeline.feed(["a"])
    pipeline.expect(["a!"])


def test_no_message_is_skipped(init, pipeline, start_broker):
    init.write_text(
        f"""topics:
  in: {{partitions: 3, messages: [first]}}
  side-old: {{messages: [beside]}}
namespaces:
  public/default:
    sources:
      folder: {{archive: connector.nar, topicName: in, configs: {{folder: {pipeline.folder}}}}}
    functions:
      exclaim: {{jar: function.jar, className: samples.Exclaim, inputs: [in], output: mid}}
      ask:
        jar: function.jar
        className: samples.Exclaim
        inputs: [mid]
        topicsPattern: persistent://public/default/side-.*
        output: out
        userConfig: {{mark: "?"}}
    sinks:
      file: {{archive: connector.nar, inputs: [out], configs: {{file: {pipeline.file}}}}}
"""
    )

    def send_and_expect():
        client = broker.client()
        for topic in ("in", "side-new"):
            client.create_producer(topic, schema=pulsar.schema.StringSchema()).send(topic)
        client.close()
        pipeline.expect(["first!?", "beside?", "waiting!?", "in!?", "side-new?"])

    pipeline.feed(["waiting"])
    broker = start_broker(flags=["--init", init, "--test-controls"])
    send_and_expect()
    admin = GemingaAdmin(broker)
    admin("sources stop --name folder")
    await_running(admin, "sources", "folder", instances=0)
    pipeline.file.write_text("")
    pipeline.feed(["waiting"])
    admin("reset")
    send_and_expect()


def test_apply_reports_an_instance_that_cannot_start(init, pipeline, broker):
    admin = GemingaAdmin(broker)
    good = init.read_text()
    init.write_text(good.replace('{"file":', '{"elsewhere":'))
    assert "sinks.file: Its instance 0 has failed" in admin.complaint("apply", init)
    assert "sinks.file: Its instance 0 has failed" in admin.complaint("apply", init)
    init.write_text(good.replace("{folder:", "{elsewhere:"))
    assert "sources.folder: Its instance 0 has failed" in admin.complaint("apply", init)
    init.write_text(good + "topics: {in: {messages: [first]}}\n")
    admin("apply", init)
    pipeline.expect(["first!"])
