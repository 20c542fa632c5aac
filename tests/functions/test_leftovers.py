"""The worker leaves neither packages nor files behind, and takes none that are a user's."""

import os

from harness import eventually
from pipeline import EXCLAIM
from pulsar_admin import PulsarAdmin
from samples import JAR

PACKAGE = "function://public/default/exclaim@0"


def packages(broker, kind="function"):
    return broker.admin("GET", f"/admin/v3/packages/{kind}/public/default")


def test_a_described_package_stays_whose_it_was(admin, broker):
    create, describe = f"functions create {EXCLAIM} --jar", "packages update-metadata --description"
    admin(create, JAR)
    admin(describe, "Noted", PACKAGE)
    admin("functions delete --name exclaim")
    assert packages(broker) == []

    admin(f"packages upload {PACKAGE} --description Mine --path", JAR)
    complaint = admin.complaint(create, JAR)
    assert f"{PACKAGE} is taken" in complaint
    assert "Delete that package" in complaint
    admin(create, PACKAGE)
    admin(describe, "Noted", PACKAGE)
    admin("functions delete --name exclaim")
    assert packages(broker) == ["exclaim"]


def test_a_create_that_fails_after_its_upload_leaves_no_package(admin, broker):
    admin("functions list")
    # The worker then cannot write its record of the function.
    admin("topics terminate public/functions/metadata")
    admin.complaint(f"functions create {EXCLAIM} --jar", JAR)
    assert packages(broker) == []


def test_no_files_pile_up(shell, start_broker, pipeline, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    remade, foreign = scratch / "geminga-worker.remade", scratch / "geminga-worker.backup"
    for folder in (remade / "downloads/public", foreign / "mine"):
        folder.mkdir(parents=True)
        os.utime(folder, (0, 0))
    for folder in (remade, foreign):
        os.utime(folder, (0, 0))
    monkeypatch.setenv("TMPDIR", str(scratch))
    admin = PulsarAdmin(shell, start_broker())
    pipeline.create(admin)
    pipeline.feed(["a"])
    pipeline.expect(["a!"])
    assert foreign.exists()
    assert not remade.exists()

    for kind, name in (("sources", "folder"), ("functions", "exclaim"), ("sinks", "file")):
        admin(f"{kind} delete --name {name}")
    eventually(lambda: not [*scratch.glob("*/downloads/*"), *scratch.glob("*/pulsar-nar/*")], 60)
