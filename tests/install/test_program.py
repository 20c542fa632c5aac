"""The self-contained program, in a root that holds nothing else."""

import hashlib
import json
import shutil
import subprocess
import urllib.request

import pytest
from harness import Broker, connect, eventually, publish, read_all, texts


@pytest.fixture
def root(program, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    shutil.copy(program, root / "geminga")
    return root


def inside(root, *arguments):
    return ["unshare", "--map-root-user", f"--root={root}", "/geminga", *arguments]


@pytest.mark.parametrize("flags", [[], ["--ephemeral", "--test-controls"]])
def test_it_serves_in_an_empty_root(root, flags):
    if flags:
        (root / "tmp").mkdir()
    ports = ["--set=brokerServicePort=0", "--set=webServicePort=0"]
    command = inside(root, "serve", "--stop-with-stdin", "--ready-file=ready", *ports, *flags)
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        eventually((root / "ready").exists)
        urls = json.loads((root / "ready").read_text())
        client = connect(urls["brokerServiceUrl"])
        publish(client, ["a"])
        url, web_url = (
            urls[key].replace("127.0.0.1", "localhost")
            for key in ("brokerServiceUrl", "webServiceUrl")
        )
        subprocess.run(inside(root, "client", "--url", url, "produce", "t", "-m", "b"), check=True)
        assert texts(read_all(client)) == ["a", "b"]
        client.close()
        listing = inside(root, "admin", "--admin-url", web_url, "topics", "list", "public/default")
        assert subprocess.check_output(listing, text=True) == "persistent://public/default/t\n"
        for path, text in [("/", b"Geminga"), ("/metrics", b"pulsar_in_messages_total")]:
            request = urllib.request.Request(web_url + path, headers={"Accept": "text/html"})
            with urllib.request.urlopen(request, timeout=30) as page:
                assert text in page.read()
    assert process.returncode == 0


def test_the_systems_openssl_plugins_are_not_asked_for(root):
    conf = root / "usr/lib/ssl/openssl.cnf"
    conf.parent.mkdir(parents=True)
    conf.write_text("openssl_conf=a\n[a]\nalg_section=b\n[b]\ndefault_properties=fips=yes\n")
    assert len(subprocess.check_output(inside(root, "tokens", "create-secret-key"))) == 32


def test_it_says_that_it_takes_no_plugins(program, tmp_path):
    (tmp_path / "filter.so").touch()
    command = Broker(tmp_path, binary=program, entryFiltersDirectory=tmp_path).command()
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert "filter.so: the self-contained program takes no plugins" in result.stderr


def test_every_file_has_its_checksum(dist):
    listed = dict(line.split()[::-1] for line in (dist / "SHA256SUMS").read_text().splitlines())
    assert listed == {
        str(path.relative_to(dist)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in dist.rglob("*")
        if path.is_file() and path.name != "SHA256SUMS"
    }
