"""A worker that runs alone never goes on with stale records, or beside its own twin."""

from harness import eventually
from pipeline import EXCLAIM, PATIENCE_S, trigger
from samples import JAR


def test_it_exits_when_its_records_are_gone(alone):
    worker = alone.start()
    alone.admin(f"functions create {EXCLAIM} --jar", JAR)
    alone.broker.admin("POST", "/geminga/v1/reset")
    assert worker.wait(PATIENCE_S) == 1
    assert "Its records are gone" in alone.log.read_text()

    worker = alone.start()
    assert alone.admin("functions list") == ""
    alone.admin("topics delete --force public/functions/metadata")
    assert worker.wait(PATIENCE_S) == 1


def test_it_notices_a_reset_to_records_that_it_has_written_itself(alone):
    worker = alone.start()
    alone.broker.stop()
    alone.broker.start()
    alone.admin(f"functions create {EXCLAIM} --jar", JAR)
    assert worker.poll() is None
    alone.broker.admin("POST", "/geminga/v1/reset")
    assert worker.wait(PATIENCE_S) == 1
    assert "Its records are gone" in alone.log.read_text()


def test_a_twin_is_refused_and_another_id_is_not(alone):
    first = alone.start()
    alone.admin(f"functions create {EXCLAIM} --jar", JAR)
    assert alone.launch(workerPort=0).wait(PATIENCE_S) == 78
    assert "id standalone already runs" in alone.log.read_text()
    assert "PF_workerId" in alone.log.read_text()
    assert trigger(alone.admin) == "x!"
    assert first.poll() is None

    first.kill()
    first.wait()
    workers = [alone.start(), alone.launch(workerPort=0, workerId="other")]
    eventually(lambda: alone.log.read_text().count("service started") == 3, PATIENCE_S)
    assert trigger(alone.admin) == "x!"
    assert [worker.poll() for worker in workers] == [None, None]
