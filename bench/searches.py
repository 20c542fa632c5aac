"""What a search costs, beside reading the same messages, and what it costs publishers."""

import json
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from loads import Load, drive
from processes import TOOL_LIMIT_S, expect, peak_memory
from stores import FLOOD, settled_mb
from trial import P99, Figures, Trial

from broker import Broker, serving

READING = "reading (s)"
USUAL_P99 = "p99 without a search (ms)"
RISE = "rise of memory (MB)"

# Each passes only the last message. The field is the last of its object.
FILTERS = {
    "by text (s)": {"text": "needle"},
    "by a field (s)": {"where": 'value.status = "needle"'},
}
TOPIC = "/geminga/v1/topics/persistent/public/default/orders"
WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron", "ingot", "café"]
STEADY = Load(produce="-db", rate=5000)


def order(chance: random.Random, status: str) -> str:
    """1 KiB of JSON, with about 70 fields, and with escapes for what is not ASCII."""

    def words(count: int) -> str:
        return " ".join(chance.choices(WORDS, k=count))

    items = [
        {"sku": chance.randrange(10**6), "name": words(2), "count": 1, "price": cents / 100}
        for cents in chance.sample(range(10**4), 12)
    ]
    value = {"id": chance.randrange(2**62), "customer": {"name": words(2)}, "items": items}
    text = json.dumps(value | {"note": "", "status": status}, separators=(",", ":"))
    return text.replace('"note":""', f'"note":"{"x" * (1024 - len(text))}"')


def fill(broker: Broker, count: int, batching: str) -> None:
    chance, file = random.Random(1), broker.trial.folder / "orders.jsonl"
    broker.subscribe("orders")
    for status, amount in (("paid", count - 1), ("needle", 1)):
        file.write_text("\n".join(order(chance, status) for _ in range(1000)))
        broker.perf(*FLOOD, *batching.split(), "-f", file, "-m", amount, "orders")


def search(broker: Broker, query: dict[str, str], count: int) -> float:
    """Returns how many seconds it took."""
    began, url = time.perf_counter(), f"{broker.web_url}{TOPIC}/search?{urlencode(query)}"
    with build_opener(ProxyHandler({})).open(url, timeout=TOOL_LIMIT_S) as reply:
        progress = json.loads(reply.readlines()[-1]).get("progress", {})
    expect("scanned and matched", (progress.get("scanned"), progress.get("matched")), (count, 1))
    return time.perf_counter() - began


def read(broker: Broker, count: int) -> float:
    began = time.perf_counter()
    summary = broker.perf("read", "-m", "earliest", "-q", 10000, "-n", count, "orders")
    expect("messages read", summary["messages"], count)
    return time.perf_counter() - began


def p99_beside_searches(broker: Broker, count: int) -> float:
    over = threading.Event()

    def keep_searching() -> None:
        while not over.is_set():
            for query in FILTERS.values():
                search(broker, query, count)

    with ThreadPoolExecutor() as pool:
        searching = pool.submit(keep_searching)
        try:
            return drive(broker, STEADY)[P99]
        finally:
            over.set()
            searching.result()


def searched(batching: str, trial: Trial) -> Iterator[Figures]:
    """A first reading, which does not count, brings the messages into the page cache."""
    count = trial.amount(10**6)
    with serving(trial) as broker:
        fill(broker, count, batching)
    with serving(trial) as broker:
        read(broker, count)
        figures = {READING: read(broker, count)}
        before_mb = settled_mb(broker)
        with peak_memory(broker.pid) as peak_mb:
            figures |= {name: search(broker, query, count) for name, query in FILTERS.items()}
        figures[RISE] = peak_mb() - before_mb
        figures[USUAL_P99] = drive(broker, STEADY)[P99]
        figures[P99] = p99_beside_searches(broker, count)
    yield figures
