"""Geminga works as CMake installs it, and as the Debian package has it."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import Broker, publish, read_all, texts

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the build, installed in prefix/ and unpacked from geminga.deb in package/."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "prefix")
    [package] = ROOT.glob("build/geminga_*.deb")
    run("dpkg-deb", "--extract", shutil.copy(package, folder / "geminga.deb"), folder / "package")
    return folder


@pytest.fixture(params=["prefix", "package/usr"])
def prefix(folder, request):
    return folder / request.param


def test_it_keeps_messages_over_a_restart(prefix, tmp_path, without_checkout):
    conf = prefix / "share/doc/geminga/geminga.conf"
    broker = Broker(tmp_path, prefix / "bin/geminga", without_checkout, ["--config", conf]).start()
    try:
        client = broker.client()
        publish(client, ["a", "b"])
        broker.stop()
        broker.start()
        assert texts(read_all(client)) == ["a", "b"]
        client.close()
        admin = [prefix / "libexec/geminga/pulsar-admin", "--admin-url", broker.web_url]
        assert "persistent://public/default/t" in run(
            *without_checkout, *admin, "topics", "list", "public/default"
        )
    finally:
        broker.stop()


def test_the_manual_and_the_completions_are_there(prefix):
    assert "serve" in run("man", "--manpath", prefix / "share/man", "geminga")
    bash = prefix / "share/bash-completion/completions/geminga"
    assert "geminga" in run("bash", "-c", 'source "$0" && complete -p geminga', bash)
    [zsh] = prefix.glob("share/zsh/*/_geminga")
    assert zsh.read_text().startswith("#compdef geminga")


def test_it_loads_a_plugin_built_against_the_installed_header(prefix, tmp_path):
    source = ROOT / "examples/entry-filter/max_size.c"
    run("gcc", "-shared", "-fPIC", "-I", prefix / "include", source, "-o", tmp_path / "filter.so")
    settings = {"entryFiltersDirectory": tmp_path, "entryFilterNames": "max-size"}
    broker = Broker(tmp_path, binary=prefix / "bin/geminga", **settings).start()
    broker.stop()
    assert "WARN" not in broker.log.read_text()


def test_the_package_names_what_it_needs(folder):
    depends = run("dpkg-deb", "--field", folder / "geminga.deb", "Depends")
    names = {name.removesuffix("t64") for name in depends.replace(",", " ").split()}
    assert {"liblmdb0", "libuv1", "libcurl4"} <= names


def test_systemd_accepts_the_unit(folder, tmp_path):
    root = folder / "package"
    assert (root / "etc/geminga/geminga.conf").is_file()
    unit = tmp_path / "geminga.service"
    text = (root / "lib/systemd/system" / unit.name).read_text()
    unit.write_text(text.replace("=/usr/bin/", f"={root}/usr/bin/"))
    assert run("systemd-analyze", "verify", "--man=no", unit, stderr=subprocess.STDOUT) == ""
