"""A full disk does not keep a user from stopping what has filled it."""

import time

from pipeline import EXCLAIM, await_running
from pulsar_admin import PulsarAdmin
from samples import JAR


def test_a_function_is_stopped_and_deleted_on_a_full_disk(shell, start_broker):
    broker = start_broker(wrapper=["prlimit", f"--fsize={64 << 20}"])
    client = broker.client()
    try:
        admin = PulsarAdmin(shell, broker)
        admin(f"functions create {EXCLAIM} --jar", JAR)
        await_running(admin, "functions", "exclaim")
        admin("topics create-subscription -s s hog")
        producer = client.create_producer("hog")
        while "nearly full" not in broker.log.read_text():
            producer.send_async(bytes(1 << 20), None)
            time.sleep(0.05)

        admin("functions stop --name exclaim")
        admin("functions delete --name exclaim")
        assert broker.admin("GET", "/admin/v3/functions/public/default") == []
        assert broker.admin("GET", "/admin/v3/packages/function/public/default") == []
        assert "nearly full" in admin.complaint("topics create another")
    finally:
        client.shutdown()
