"""Churns clients, topics and policies against one broker, and checks that its memory, descriptors
and file stop growing. With --races it looks for ThreadSanitizer's reports instead."""

import argparse
import base64
import json
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pulsar
from harness import TOPICS, Broker, eventually, publish_async, read_all, receive, subscribe
from websockets.sync.client import connect

SHEET = "/geminga/v1/namespaces/public/default/policies"
POLICIES = {
    "messageTTL": 600,
    "deduplication": True,
    "retention": {"retentionTimeInMinutes": 1, "retentionSizeInMB": 2},
    "backlogSizeQuota": {"limitSize": 2**20 + 2**19, "policy": "producer_request_hold"},
    "dispatchRate": {"dispatchThrottlingRateInMsg": 5000},
    "publishRate": {"publishThrottlingRateInMsg": 5000},
    "compactionThreshold": 100_000,
    "maxUnackedMessagesPerConsumer": 50,
}
TYPES = [pulsar.ConsumerType.Exclusive, pulsar.ConsumerType.Shared, pulsar.ConsumerType.KeyShared]

# The last quarter's median may exceed the second's by this share, and then by this much.
SLACK = {"resident MB": (0.1, 2), "descriptors": (0, 4), "file MB": (0.1, 4), "disk MB": (0.1, 4)}


def texts_of(dice):
    sizes = dice.choices([20, 1000, 30_000], [10, 10, 1], k=dice.randrange(1, 200))
    return [f"{n} ".ljust(size, "x") for n, size in enumerate(sizes)]


def exchange(broker, dice, topic):
    """Returns how many messages it has seen arrive."""
    texts = texts_of(dice)
    client = broker.client()
    consumer = subscribe(client, topic, consumer_type=dice.choice(TYPES))
    producer = client.create_producer(
        topic, batching_enabled=dice.random() < 0.5, block_if_queue_full=True
    )
    results = publish_async(producer, texts, partition_key=str(dice.randrange(20)))
    assert [each.data().decode() for each in receive(consumer, len(texts), ack=True)] == texts
    eventually(lambda: len(results) == len(texts))
    client.close()
    return len(texts)


def on_a_lasting_topic(broker, dice, name):
    return exchange(broker, dice, f"lasting-{name.split('-')[0]}-{dice.randrange(5)}")


def on_a_fleeting_topic(broker, dice, name):
    broker.admin("PUT", f"{TOPICS}/{name}/partitions", dice.randrange(1, 5))
    seen = exchange(broker, dice, name)
    broker.admin("GET", f"{TOPICS}/{name}/partitioned-stats")
    broker.admin("DELETE", f"{TOPICS}/{name}/partitions?force=true")
    return seen


def over_http(broker, dice, name):
    texts = texts_of(dice)[:20]
    url = f"ws{broker.web_url[4:]}/ws/v2/consumer/persistent/public/default/{name}/s"
    with connect(url, proxy=None) as socket:
        messages = [{"payload": text, "key": text[0]} for text in texts]
        broker.admin("POST", f"/topics/persistent/public/default/{name}", {"messages": messages})
        seen = [json.loads(socket.recv(30))["payload"] for _ in texts]
    assert [base64.b64decode(each).decode() for each in seen] == texts
    broker.admin("GET", f"/geminga/v1/topics/persistent/public/default/{name}/messages")
    broker.request("PUT", f"{TOPICS}/{name}/compaction")
    broker.admin("DELETE", f"{TOPICS}/{name}?force=true")
    return len(texts)


def from_the_disk(broker, dice, name):
    """A backlog that has left memory, half of the time for a bucket."""
    texts = [f"{n} ".ljust(70_000, "x") for n in range(12)]
    broker.admin("PUT", f"{TOPICS}/{name}/subscription/s")
    if dice.random() < 0.5:
        bucket = {
            "managedLedgerOffloadDriver": "filesystem",
            "fileSystemURI": f"file://{broker.folder}/bucket",
            "managedLedgerOffloadThresholdInBytes": 0,
            "managedLedgerOffloadDeletionLagInMillis": 0,
        }
        broker.admin("POST", f"{TOPICS}/{name}/offloadPolicies", bucket)
    client = broker.client()
    producer = client.create_producer(name)
    for text in texts:
        producer.send(text.encode())
    producer.close()
    broker.admin("PUT", f"{TOPICS}/{name}/unload")
    time.sleep(0.3)
    assert [each.data().decode() for each in read_all(client, name)] == texts
    client.close()
    broker.admin("DELETE", f"{TOPICS}/{name}?force=true")
    return len(texts)


def change_a_policy(broker, dice, _):
    name, value = dice.choice(list(POLICIES.items()))
    status, reply = broker.request(dice.choice(["PUT", "DELETE"]), f"{SHEET}/{name}", value)
    assert status == 204, reply
    return 0


ACTS = [on_a_lasting_topic, on_a_fleeting_topic, over_http, from_the_disk, change_a_policy]


def churn(broker, worker, deadline):
    dice = random.Random(worker)
    messages = 0
    for act in count():
        if time.monotonic() > deadline:
            return act, messages
        messages += dice.choices(ACTS, [4, 4, 3, 1, 2])[0](broker, dice, f"{worker}-{act}")
        time.sleep(0.05)
    raise AssertionError


def sample(broker):
    status = Path(f"/proc/{broker.process.pid}/status").read_text()
    return {
        "resident MB": int(status.split("RssAnon:")[1].split()[0]) / 1000,
        "descriptors": len(list(Path(f"/proc/{broker.process.pid}/fd").iterdir())),
        "file MB": (broker.data / "geminga.mdb").stat().st_size / 1e6,
        "disk MB": broker.disk_use() / 1e6,
    }


def growth(samples):
    """Prints each quarter's median, and yields what is not flat."""
    quarter = len(samples) // 4
    for name, (share, extra) in SLACK.items():
        values = [each[name] for each in samples]
        medians = [statistics.median(values[n * quarter : (n + 1) * quarter]) for n in range(4)]
        print(f"{name:12}", *(f"{median:8.1f}" for median in medians))
        if medians[3] > medians[1] * (1 + share) + extra:
            yield name


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--races", action="store_true")
    parser.add_argument("--minutes", type=float, default=20)
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes
    # ThreadSanitizer needs the address layout that it was built for.
    wrapper = ["setarch", "--addr-no-randomize"] if options.races else []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        broker = Broker(Path(folder), wrapper=wrapper, consumedMessageGraceSeconds=5).start()
        try:
            workers = [pool.submit(churn, broker, worker, deadline) for worker in range(3)]
            samples = []
            while not any(worker.done() for worker in workers):
                samples.append(sample(broker))
                time.sleep(1)
            acts, messages = map(sum, zip(*(worker.result() for worker in workers), strict=True))
        finally:
            broker.stop()
    print(f"{acts} acts and {messages} messages in {options.minutes:g} minutes")
    if not options.races and (grown := list(growth(samples))):
        sys.exit(f"Still growing: {', '.join(grown)}")


if __name__ == "__main__":
    main()
