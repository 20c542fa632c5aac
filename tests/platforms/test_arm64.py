"""The packages for arm64 beside those for x86_64. `./dev test arm64` makes and emulates them."""

import subprocess
from pathlib import Path

import pytest
from harness import BINARY, RELEASE, TOPICS, Broker, drain, publish, receive, subscribe, texts

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "build/dist"
X86_64 = {"binary": DIST / "geminga-linux-x86_64"}
ARM64 = {"binary": BINARY}


@pytest.fixture(params=["x86_64 to arm64", "arm64 to x86_64", "large pages to arm64"])
def programs(request, tmp_path):
    """Apple silicon and some servers have pages of 16 KiB, which LMDB adopts for a new store."""
    if request.param.startswith("large pages"):
        source, shim = Path(__file__).with_name("large_pages.c"), tmp_path / "large_pages.so"
        subprocess.run(["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", shim], check=True)
        return {"binary": RELEASE, "wrapper": ["env", f"LD_PRELOAD={shim}"]}, ARM64
    return (X86_64, ARM64) if request.param.startswith("x86_64") else (ARM64, X86_64)


@pytest.mark.parametrize("end", [Broker.stop, Broker.kill])
def test_a_store_moves(tmp_path, programs, end):
    first, second = programs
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
