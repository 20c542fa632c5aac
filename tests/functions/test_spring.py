"""A Spring application that declares a PulsarFunction, a PulsarSource and a PulsarSink."""

import contextlib
import subprocess

import pytest
from harness import eventually
from pipeline import PATIENCE_S, await_running
from samples import BUILD, HERE, JAR, NAR, jar_with_prefix
from standalone import SMALL

SHOP = BUILD / "functions/spring/shop.jar"


@pytest.fixture(scope="module", autouse=True)
def _shop():
    subprocess.run(["mvn", "--batch-mode", "--quiet", "-f", HERE / "spring", "package"], check=True)


@contextlib.contextmanager
def shop(broker, pipeline, jar):
    properties = {
        "spring.pulsar.client.service-url": broker.url,
        "spring.pulsar.admin.service-url": broker.web_url,
        "spring.pulsar.function.propagate-stop-failures": "true",
        "jar": jar,
        "nar": NAR,
        "folder": pipeline.folder,
        "file": pipeline.file,
    }
    command = ["java", *SMALL, "-jar", SHOP, *(f"--{k}={v}" for k, v in properties.items())]
    log = broker.folder / "shop.log"
    with log.open("w") as out, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out) as app:
        eventually(lambda: "Started Shop" in log.read_text() or app.poll(), PATIENCE_S)
        assert app.poll() is None, log.read_text()
        yield
    assert app.returncode == 0, log.read_text()
    assert "Exception" not in log.read_text()


def test_beans_are_created_stopped_and_updated(admin, broker, pipeline, tmp_path):
    with shop(broker, pipeline, JAR):
        pipeline.feed(["a"])
        pipeline.expect(["a!"])
        broker.kill()
        broker.start()
        pipeline.feed(["b"])
        pipeline.expect(["a!", "b!"])

    # Each bean has another policy for the application's end.
    assert admin.json("sources list") == []
    await_running(admin, "sinks", "file", instances=0)
    await_running(admin)

    with shop(broker, pipeline, jar_with_prefix(tmp_path, "new-")):
        admin("sinks start --name file")
        eventually(
            lambda: admin.run("functions trigger --name exclaim --trigger-value c")[1] == "new-c!"
        )
        pipeline.feed(["d"])
        eventually(lambda: "new-d!" in pipeline.lines())
