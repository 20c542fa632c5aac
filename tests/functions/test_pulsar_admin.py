"""The life of a function, a source and a sink, as Pulsar's own pulsar-admin drives it."""

import json

import pytest
from harness import eventually
from pipeline import EXCLAIM, await_running, instance, trigger
from samples import JAR, NAR, jar_with_prefix


@pytest.mark.sample
def test_a_source_a_function_and_a_sink_run_and_outlast_a_restart(admin, broker, pipeline):
    pipeline.create(admin)
    pipeline.feed(["a", "b", "fail"])
    pipeline.expect(["a!", "b!"])
    assert [admin.json(f"{kind} list") for kind in ("sources", "sinks")] == [["folder"], ["file"]]
    eventually(lambda: instance(admin)["numUserExceptions"] > 0)
    assert "Told to fail" in instance(admin)["latestUserExceptions"][0]["exceptionString"]
    assert instance(admin, "sources", "folder")["numWritten"] == 3
    eventually(lambda: instance(admin, "sinks", "file")["numWrittenToSink"] == 2)
    assert trigger(admin, "c") == "c!"

    broker.stop()
    pipeline.feed(["d"])
    broker.start()
    pipeline.expect(["a!", "b!", "c!", "d!"])


def test_updates_with_and_without_a_new_jar(admin, tmp_path):
    admin(f"functions create {EXCLAIM} --jar", JAR)
    assert trigger(admin) == "x!"

    admin('functions update --name exclaim --user-config {"mark":"?"}')
    eventually(lambda: trigger(admin) == "x?")

    newer = jar_with_prefix(tmp_path, "new-")
    admin("functions update --name exclaim --jar", newer)
    eventually(lambda: trigger(admin) == "new-x?")

    admin("functions update --name exclaim --parallelism 2")
    await_running(admin, instances=2)
    admin("functions download --name exclaim --destination-file", tmp_path / "back.jar")
    assert (tmp_path / "back.jar").read_bytes() == newer.read_bytes()


def test_a_name_is_free_again_after_a_delete(admin, broker, pipeline, tmp_path):
    pipeline.create(admin)
    assert trigger(admin) == "x!"
    assert "already exists" in admin.complaint(f"functions create {EXCLAIM} --jar", JAR)

    for kind, name in (("functions", "exclaim"), ("sources", "folder"), ("sinks", "file")):
        admin(f"{kind} delete --name {name}")
        assert "doesn't exist" in admin.complaint(f"{kind} get --name {name}")
    for kind in ("function", "source", "sink"):
        assert broker.admin("GET", f"/admin/v3/packages/{kind}/public/default") == []

    admin(f"functions create {EXCLAIM} --jar", jar_with_prefix(tmp_path, "new-"))
    assert trigger(admin) == "new-x!"


def test_a_stopped_function_leaves_a_backlog_and_stays_stopped(admin, broker, pipeline):
    pipeline.create(admin)
    pipeline.feed(["a"])
    pipeline.expect(["a!"])
    admin("functions stop --name exclaim")
    await_running(admin, instances=0)
    broker.stop()
    broker.start()
    pipeline.feed(["b"])
    eventually(lambda: broker.subscription("in", "public/default/exclaim")["msgBacklog"] == 1, 60)
    assert not instance(admin)["running"]

    admin("functions start --name exclaim")
    pipeline.expect(["a!", "b!"])
    admin("sinks restart --name file")
    pipeline.feed(["c"])
    pipeline.expect(["a!", "b!", "c!"])


def test_components_come_from_package_urls(admin, tmp_path):
    url = "function://public/default/tools@1.0"
    admin(f"packages upload {url} --description Tools -P branch=main --path", JAR)
    admin("packages upload sink://public/default/files@1.0 --description Files --path", NAR)
    assert admin.json(f"packages get-metadata {url}")["properties"] == {"branch": "main"}
    assert admin("packages list-versions function://public/default/tools") == "1.0"

    file = tmp_path / "file"
    admin(f"functions create {EXCLAIM} --jar {url}")
    sink = "--name file -i out --subs-position Earliest -a sink://public/default/files@1.0"
    admin(f"sinks create {sink} --sink-config", json.dumps({"file": str(file)}))
    assert trigger(admin) == "x!"
    eventually(lambda: file.exists() and file.read_text() == "x!\n")

    admin("functions delete --name exclaim")
    admin(f"packages download {url} --path", tmp_path / "back.jar")
    assert (tmp_path / "back.jar").read_bytes() == JAR.read_bytes()
    admin(f"packages delete {url}")
    assert f"{url} does not exist" in admin.complaint(f"functions create {EXCLAIM} --jar {url}")
