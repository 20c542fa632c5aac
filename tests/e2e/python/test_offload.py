"""Offload to a real S3 server."""

import itertools
import random
import threading

import pytest
from harness import (
    NAMESPACE,
    TOPICS,
    Broker,
    drain,
    eventually,
    publish,
    read_all,
    receive,
    subscribe,
    texts,
)
from s3_proxy import DROP, Proxy
from s3_server import KEY_ID, SECRET, S3Server

PAYLOADS = [random.Random(seed).randbytes(500_000) for seed in range(50)]
SLOW_DOWN = (503, b"<Error><Code>SlowDown</Code><Message>Please reduce your rate</Message></Error>")
buckets = itertools.count()


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


class Offloading(Broker):
    """Has two closed ledgers of 12 MB each, and two messages more."""

    def __init__(self, folder, s3):
        self.s3, self.proxy, self.bucket = s3, Proxy(s3), f"bucket-{next(buckets)}"
        s3.request("PUT", self.bucket)
        super().__init__(
            folder,
            wrapper=[
                "env",
                "no_proxy=*",
                "AWS_SESSION_TOKEN=",
                "AWS_REGION=eu-west-1",
                f"AWS_ACCESS_KEY_ID={KEY_ID}",
                f"AWS_SECRET_ACCESS_KEY={SECRET}",
            ],
            managedLedgerMaxEntriesPerLedger=24,
            managedLedgerMinLedgerRolloverTimeMinutes=0,
            managedLedgerOffloadDriver="aws-s3",
            managedLedgerOffloadDeletionLagMs=0,
            s3ManagedLedgerOffloadBucket=self.bucket,
            s3ManagedLedgerOffloadServiceEndpoint=self.proxy.url,
            s3ManagedLedgerOffloadMaxBlockSizeInBytes=5 * 2**20,
        )
        self.start().admin("PUT", f"{TOPICS}/t/subscription/s")
        self.pulsar = self.client()
        producer = self.pulsar.create_producer("t")
        self.ids = [producer.send(payload) for payload in PAYLOADS]
        producer.close()

    def begin(self):
        self.admin("PUT", f"{NAMESPACE}/offloadThreshold", 0)

    def await_offloaded(self):
        eventually(
            lambda: self.admin("GET", f"{TOPICS}/t/stats")["offloadedStorageSize"] > 24e6, 60
        )

    def error(self):
        return self.admin("GET", f"{TOPICS}/t/offload")["lastError"]

    def expect_whole(self):
        self.kill()
        self.start()
        assert [message.data() for message in read_all(self.pulsar)] == PAYLOADS
        eventually(lambda: len(self.s3.keys(self.bucket)) == 2 and not self.s3.uploads(self.bucket))


@pytest.fixture
def broker(tmp_path, s3):
    broker = Offloading(tmp_path, s3)
    yield broker
    broker.pulsar.close()
    broker.stop()
    broker.proxy.shutdown()


def test_round_trip_seek_and_deletion(broker, s3):
    broker.begin()
    broker.await_offloaded()
    reads = []
    broker.proxy.interfere = lambda method, path: reads.append(method)
    broker.expect_whole()
    assert reads.count("GET") >= 4  # two objects of 12 MB, in pieces of 8 MiB

    consumer = subscribe(broker.pulsar, start_message_id_inclusive=True)
    consumer.seek(broker.ids[30])
    assert receive(consumer, 1)[0].data() == PAYLOADS[30]
    broker.admin("DELETE", f"{TOPICS}/t?force=true")
    eventually(lambda: s3.keys(broker.bucket) == [])


def test_errors_are_retried_and_delay_only_those_who_need_the_bucket(broker):
    broker.proxy.interfere = lambda method, path: SLOW_DOWN if "partNumber=2" in path else None
    broker.begin()
    eventually(lambda: "SlowDown" in broker.error())

    def fail_after_200(method, path):
        if method == "POST" and "uploadId" in path:
            return 200, b"<Error><Code>InternalError</Code></Error>"

    broker.proxy.interfere = fail_after_200
    eventually(lambda: "InternalError" in broker.error())
    assert broker.admin("GET", f"{TOPICS}/t/stats")["offloadedStorageSize"] == 0
    broker.proxy.interfere = lambda method, path: None
    broker.await_offloaded()
    broker.expect_whole()

    broker.proxy.interfere = lambda method, path: SLOW_DOWN
    consumer = subscribe(broker.pulsar)
    eventually(lambda: "SlowDown" in broker.error())
    assert broker.request("GET", f"{TOPICS}/t/subscription/s/position/1")[0] == 500
    publish(broker.pulsar, ["unhindered"], "other")
    assert texts(read_all(broker.pulsar, "other")) == ["unhindered"]
    assert drain(consumer) == []
    broker.proxy.interfere = lambda method, path: None
    assert [message.data() for message in receive(consumer, 50)] == PAYLOADS


def test_a_kill_in_the_middle_of_an_upload_leaves_no_parts(broker, s3):
    stuck, release = threading.Event(), threading.Event()

    def hang(method, path):
        if "partNumber=2" in path and not stuck.is_set():
            stuck.set()
            release.wait(60)
            return SLOW_DOWN

    broker.proxy.interfere = hang
    broker.begin()
    assert stuck.wait(60)
    assert len(s3.uploads(broker.bucket)) == 1
    broker.kill()
    release.set()
    broker.start().await_offloaded()
    broker.expect_whole()


def test_every_page_of_unfinished_uploads_is_aborted(broker, s3):
    broker.begin()
    broker.await_offloaded()
    key = s3.keys(broker.bucket)[0]
    for _ in range(3):
        s3.request("POST", f"{broker.bucket}/{key}?uploads=")

    def pages_of_one(method, path):
        left = s3.uploads(broker.bucket) if f"prefix={key}" in path else []
        if left:
            more = str(len(left) > 1).lower()
            return 200, f"<IsTruncated>{more}</IsTruncated><UploadId>{left[0]}</UploadId>".encode()

    broker.proxy.interfere = pages_of_one
    broker.admin("DELETE", f"{TOPICS}/t?force=true")
    eventually(lambda: s3.keys(broker.bucket) == [])
    assert s3.uploads(broker.bucket) == []


def test_objects_are_deleted_without_the_right_to_list_uploads(broker, s3):
    denied = 403, b"<Error><Code>AccessDenied</Code></Error>"
    broker.proxy.interfere = lambda method, path: denied if "prefix=" in path else None
    broker.begin()
    broker.await_offloaded()
    broker.admin("DELETE", f"{TOPICS}/t?force=true")
    eventually(lambda: s3.keys(broker.bucket) == [])


def test_a_dropped_connection_is_tried_again_and_signed_for_the_environments_region(broker):
    answers = [DROP]
    broker.proxy.interfere = lambda method, path: answers.pop() if answers else None
    last = {"ledgerId": broker.ids[-1].ledger_id(), "entryId": 0}
    broker.admin("PUT", f"{TOPICS}/t/offload", last)
    eventually(lambda: broker.admin("GET", f"{TOPICS}/t/offload")["status"] != "RUNNING", 60)
    assert broker.admin("GET", f"{TOPICS}/t/offload")["status"] == "SUCCESS"
    assert not answers
    assert "/eu-west-1/s3/" in broker.proxy.authorization


def test_wrong_credentials_show_in_the_status_and_the_policy_can_mend_them(broker):
    policy = {
        "s3ManagedLedgerOffloadCredentialId": KEY_ID,
        "s3ManagedLedgerOffloadCredentialSecret": "wrong",
    }
    broker.admin("POST", f"{TOPICS}/t/offloadPolicies", policy)
    broker.begin()
    eventually(lambda: "SignatureDoesNotMatch" in broker.error())
    broker.admin(
        "POST",
        f"{TOPICS}/t/offloadPolicies",
        policy | {"s3ManagedLedgerOffloadCredentialSecret": SECRET},
    )
    broker.await_offloaded()
    assert broker.error() == ""


@pytest.mark.parametrize(
    ("driver", "complaint"),
    [
        ("aws-s3", "s3ManagedLedgerOffloadBucket is not set"),
        ("filesystem", "fileSystemURI must be"),
    ],
)
def test_settings_that_cannot_work_are_named_at_the_start(start_broker, driver, complaint):
    assert complaint in start_broker(managedLedgerOffloadDriver=driver).log.read_text()


def test_settings_that_can_work_get_no_warning(start_broker, tmp_path):
    broker = start_broker(managedLedgerOffloadDriver="filesystem", fileSystemURI=tmp_path.as_uri())
    assert "offload nothing" not in broker.log.read_text()
