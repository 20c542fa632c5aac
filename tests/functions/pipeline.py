"""The samples in a row: a folder, the source, `in`, the function, `out`, the sink and a file."""

import json
from pathlib import Path

from harness import eventually
from samples import JAR, NAR

# What a function needs to be created, but for its package.
EXCLAIM = "--name exclaim --classname samples.Exclaim -i in -o out --subs-position Earliest"
# A start of the worker on a busy machine fits in it, as does a client's longest wait to reconnect.
PATIENCE_S = 120


class Pipeline:
    def __init__(self, parent):
        self.folder, self.file = parent / "folder", parent / "file"
        self.folder.mkdir()
        self.file.touch()

    def create(self, admin):
        source, sink = (
            json.dumps({"folder": str(self.folder)}),
            json.dumps({"file": str(self.file)}),
        )
        admin(f"functions create {EXCLAIM} --jar", JAR)
        admin(
            "sinks create --name file -i out --subs-position Earliest -a",
            NAR,
            "--sink-config",
            sink,
        )
        admin(
            "sources create --name folder --destination-topic-name in -a",
            NAR,
            "--source-config",
            source,
        )

    def feed(self, names):
        for name in names:
            (self.folder / name).touch()

    def lines(self):
        return self.file.read_text().splitlines()

    def expect(self, lines):
        """Each comes at least once, and nothing else comes."""
        eventually(lambda: set(self.lines()) >= set(lines), PATIENCE_S)
        assert set(self.lines()) == set(lines)


def trigger(admin, value="x"):
    """What the function `exclaim` makes of a value, once it has subscribed."""
    answers = []

    def is_answered():
        answers.append(admin.run("functions trigger --name exclaim --trigger-value", value))
        return "is not ready" not in answers[-1][1]

    await_running(admin)
    # An instance counts as running before its input topic exists. Till then nothing is sent.
    eventually(is_answered, PATIENCE_S)
    code, output = answers[-1]
    assert code == 0, output
    return output


def await_running(admin, kind="functions", name="exclaim", instances=1):
    def is_running():
        code, output = admin.run(f"{kind} status --name {name}")
        return code == 0 and json.loads(output)["numRunning"] == instances

    eventually(is_running, PATIENCE_S)


def instance(admin, kind="functions", name="exclaim"):
    """The status of the first instance."""
    return admin.json(f"{kind} status --name {name}")["instances"][0]["status"]


def worker_pids(broker):
    """The broker's children, of which there is one while its worker runs."""
    tasks = Path(f"/proc/{broker.process.pid}/task").glob("*/children")
    return [int(pid) for children in tasks for pid in children.read_text().split()]
