"""The packages for arm64 beside those for x86_64. `./dev test arm64` makes and emulates them."""

import subprocess
from pathlib import Path

import pytest
from harness import BINARY, TOPICS, Broker, drain, publish, receive, subscribe, texts

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "build/dist"
X86_64 = {"binary": DIST / "geminga-linux-x86_64"}
ARM64 = {"binary": BINARY}
# Apple silicon and some servers have pages of 16 KiB, which LMDB adopts for a new store.
LARGE_PAGES = {"binary": BINARY, "wrapper": ["env", "QEMU_PAGESIZE=16384"]}


@pytest.mark.parametrize(
    ("first", "second"), [(X86_64, ARM64), (ARM64, X86_64), (LARGE_PAGES, X86_64)]
)
@pytest.mark.parametrize("end", [Broker.stop, Broker.kill])
def test_a_store_moves(tmp_path, first, second, end):
    sent = [f"{number} é" + "x" * (number % 50 * 1000) for number in range(300)]
    broker = Broker(tmp_path, **first).start()
    client = broker.client()
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    broker.admin("POST", f"{TOPICS}/t/messageTTL?messageTTL=3600")
    publish(client, sent)
    consumer = subscribe(client)
    for message in receive(consumer, 200)[::2]:
        consumer.acknowledge(message)
    consumer.close()
    client.close()
    broker.admin("PUT", f"{TOPICS}/t/unload")
    end(broker)

    subprocess.run([second["binary"], "store", "check", "--data-dir", broker.data], check=True)
    broker = Broker(tmp_path, **second).start()
    client = broker.client()
    assert broker.admin("GET", f"{TOPICS}/t/messageTTL") == 3600
    publish(client, ["new"])
    assert texts(drain(subscribe(client), 2000)) == [*sent[1:200:2], *sent[200:], "new"]
    client.close()
    broker.stop()


def test_the_debian_package_loads_a_plugin(tmp_path):
    [package] = DIST.glob("geminga_*_arm64.deb")
    sysroot = ROOT / "build/aarch64/sysroot/root"
    subprocess.run(["dpkg-deb", "--extract", package, tmp_path], check=True)
    compiler = ["aarch64-linux-gnu-gcc", f"--sysroot={sysroot}", "-shared", "-fPIC"]
    source = ROOT / "examples/entry-filter/max_size.c"
    flags = ["-I", tmp_path / "usr/include", "-o", tmp_path / "filter.so"]
    subprocess.run([*compiler, source, *flags], check=True)
    broker = Broker(
        tmp_path,
        binary=tmp_path / "usr/bin/geminga",
        wrapper=["qemu-aarch64", "-L", sysroot],
        entryFiltersDirectory=tmp_path,
        entryFilterNames="max-size",
    ).start()
    client = broker.client()
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    broker.admin("PUT", f"{TOPICS}/t/subscription/s/properties", {"maxSize": "3"})
    publish(client, ["too long", "ok"])
    assert texts(drain(subscribe(client), 2000)) == ["ok"]
    client.close()
    broker.stop()
