"""What delayed delivery, replication and offload cost, each beside its own yardstick."""

import os
import time
from collections.abc import Iterator

from loads import Load, check_received, drive, read_back
from processes import Missing, expect, wait_for
from s3_server import KEY_ID, SECRET, S3Server
from stores import FLOOD, MEMORY, settled_mb
from trial import BANDWIDTH, WARM_UP, Figures, Trial

from broker import NAMESPACE, TOPICS, serving

YARDSTICK = "yardstick (MB/s)"


def delayed(trial: Trial) -> Iterator[Figures]:
    """Publishes beside a million messages that are not due. The yardstick is beside none."""
    with serving(trial, "none") as broker:
        alone = drive(broker, Load())[BANDWIDTH]
    with serving(trial) as broker, broker.start_perf("consume", "-st", "Shared", "later") as waiter:
        broker.perf(*FLOOD, "-s", 100, "--delay", 3600, "-m", trial.amount(10**6), "later")
        held_mb = settled_mb(broker)
        beside = drive(broker, Load())[BANDWIDTH]
        expect("delayed messages", broker.stats("later")["msgInCounter"], trial.amount(10**6))
        expect("messages delivered early", waiter.stop()["messages"], 0)
    yield {BANDWIDTH: beside, YARDSTICK: alone, MEMORY: held_mb}


def replicated(trial: Trial) -> Iterator[Figures]:
    """Publishes a backlog, the yardstick, while the other cluster is not known, and lets it go."""
    with (
        serving(trial, "a", clusterName="a") as source,
        serving(trial, "b", clusterName="b") as target,
    ):
        source.admin("PUT", "/admin/v2/clusters/b", {})
        source.admin("POST", "/admin/v2/tenants/public", {"allowedClusters": ["a", "b"]})
        source.admin("POST", f"{NAMESPACE}/replication", ["a", "b"])
        target.subscribe("t")
        times = ["-time", trial.seconds, "--warmup-time", trial.seconds * WARM_UP]
        sent = source.perf(*FLOOD, "--verify", *times, "t")

        def arrived() -> int:
            return int(target.stats("t")["msgInCounter"])

        source.admin("POST", "/admin/v2/clusters/b", {"brokerServiceUrl": target.service_url})
        wait_for(arrived)
        began, head_start = time.perf_counter(), arrived()
        wait_for(lambda: arrived() == sent["messages"])
        rate = (sent["messages"] - head_start) * 1024 / (time.perf_counter() - began)
        read_back(target, Load(kept=True), "t", sent["messages"])
    yield {BANDWIDTH: rate / 1e6, YARDSTICK: sent["bytesPerSecond"] / 1e6}


def offloaded(trial: Trial) -> Iterator[Figures]:
    """Reads 500 MB back from an S3 server. The yardstick is curl's download of the same objects."""
    if not os.access(os.environ.get("WEED", ""), os.X_OK):
        raise Missing("WEED does not name SeaweedFS's binary")
    os.environ.update(AWS_ACCESS_KEY_ID=KEY_ID, AWS_SECRET_ACCESS_KEY=SECRET, no_proxy="*")
    count = trial.amount(500_000)
    with S3Server(trial.folder) as s3:
        s3.request("PUT", "bench")
        settings = {
            "managedLedgerMaxEntriesPerLedger": 500,
            "managedLedgerMinLedgerRolloverTimeMinutes": 0,
            "managedLedgerOffloadDriver": "aws-s3",
            "managedLedgerOffloadDeletionLagMs": 0,
            "s3ManagedLedgerOffloadBucket": "bench",
            "s3ManagedLedgerOffloadServiceEndpoint": s3.url,
        }
        with serving(trial, "broker", (), **settings) as broker:
            broker.subscribe("t")
            broker.perf(*FLOOD, "--verify", "-bm", 100, "-b", 1000, "-m", count, "t")
            broker.admin("PUT", f"{TOPICS}/t/unload")
            broker.admin("PUT", f"{NAMESPACE}/offloadThreshold", 0)

            def all_offloaded() -> bool:
                stats = broker.stats("t")
                return bool(stats["offloadedStorageSize"] == stats["storageSize"])

            wait_for(all_offloaded)
        os.sync()
        keys = s3.keys("bench")
        began = time.perf_counter()
        download = s3.download("bench", keys) / (time.perf_counter() - began)
        with serving(trial, "broker", (), **settings) as broker:
            read = broker.perf("consume", "--verify", "-q", 10000, "-m", count, "t")
            check_received(read, count)
    yield {BANDWIDTH: read["bytesPerSecond"] / 1e6, YARDSTICK: download / 1e6}
