"""The image, started as Testcontainers modules and compose files start Pulsar's."""

import json
import platform
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest
from harness import Broker, connect, publish, read_all, texts
from images import FOREIGN, FOREIGN_PROCESSOR, IMAGE, INSTALLED, ROOT, buildah

COMPOSE = ROOT / "build/docker-compose/bin/docker-compose"
APPLY = "bin/apply-config-from-env.py conf/standalone.conf"
TESTCONTAINERS = (
    "/pulsar/bin/apply-config-from-env.py /pulsar/conf/standalone.conf"
    " && bin/pulsar standalone --no-functions-worker -nss"
)
AWAITED_LINES = [
    "HTTP Service started at",
    "messaging service is ready",
    "Created namespace public/default",
    "Successfully updated the policies on namespace public/default",
]


@pytest.fixture(scope="module")
def config():
    return json.loads(buildah("inspect", "--type=image", IMAGE))["Docker"]["config"]


def get(box, path):
    with urllib.request.urlopen(f"http://{box.address}:8080{path}", timeout=30) as response:
        return response.read().decode()


def exchange(url, topic="t", **options):
    """Publishes one message, and returns all that the topic then holds."""
    client = connect(url, **options)
    publish(client, ["hello"], topic)
    messages = texts(read_all(client, topic))
    client.close()
    return messages


def test_it_is_small_and_not_root(container, config):
    box = container()
    size = subprocess.check_output(["du", "-sB1", buildah("mount", box.name)], text=True)
    assert int(size.split()[0]) <= 60e6
    assert box.run("id -u; id -g; pwd").split() == ["10000", "0", "/pulsar"]
    assert box.attempt("command -v python3 python").returncode == 1
    assert list(config["Volumes"]) == ["/pulsar/data"]
    assert not config["Entrypoint"]


def test_its_own_command_passes_its_health_check(container, config):
    box = container()
    [_, check] = config["Healthcheck"]["Test"]
    assert box.attempt(check).returncode == 1
    box.start(*config["Cmd"]).run(check)
    assert exchange(f"pulsar://{box.address}:6650") == ["hello"]


def test_the_health_check_follows_the_admin_port(container):
    container().start("geminga", "serve", "--set", "webServicePort=9090").run("healthcheck")


@pytest.mark.parametrize(
    "command",
    [
        ["/bin/bash", "-c", TESTCONTAINERS],
        ["/pulsar/bin/pulsar", "standalone", "--no-functions-worker", "-nss"],
        ["sh", "-c", f"{APPLY} && bin/pulsar standalone"],
        ["/bin/sh", "-c", "sleep 0.1; pulsar standalone --no-functions-worker --no-stream-storage"],
        ["bin/pulsar", "standalone", "-nfw", "-nss", "-a", "localhost", "--wipe-data"],
        ["geminga", "serve"],
    ],
    ids=["java-and-go", "older-java", "rust", "dotnet", "flags", "own-name"],
)
def test_a_start_command_serves_through_a_mapped_port(container, command):
    box = container(env={"PULSAR_MEM": "-Xms512m -Xmx512m"}).start(*command)
    assert get(box, "/admin/v2/clusters") == '["standalone"]'
    for path in "/metrics", "/admin/v2/namespaces/public/default", "/admin/v2/brokers/ready":
        assert get(box, path)
    assert exchange(f"pulsar://localhost:{box.publish_port(6650)}") == ["hello"]
    assert all(line in box.stdout.read_text() for line in AWAITED_LINES)
    assert "no effect" not in box.log()


def test_variables_apply_and_a_wrong_address_to_advertise_only_warns(container):
    env = {
        "PULSAR_PREFIX_clusterName": "east",
        "PULSAR_PREFIX_transactionCoordinatorEnabled": "true",
        "PULSAR_PREFIX_advertisedListeners": "pulsar://127.0.0.1:6650",
        "journalSyncData": "true",
    }
    box = container(env=env).start("bash", "-c", TESTCONTAINERS)
    assert get(box, "/admin/v2/clusters") == '["east"]'
    assert get(box, "/admin/v2/persistent/pulsar/system/transaction_coordinator_assign/partitions")
    assert "Ignoring the environment variable PULSAR_PREFIX_advertisedListeners" in box.log()
    assert "no effect in Geminga: journalSyncData" in box.log()


def test_the_script_edits_a_file_as_pulsars_does(container):
    env = {"plain": " a&b ", "hidden": "1", "both": "2", "absent": "3", "X_both": "4", "X_a.b": "5"}
    script = r"""printf 'plain=0\n#hidden=0\nboth=0\r\n# kept\nlast=0' >/tmp/conf
        bin/apply-config-from-env-with-prefix.py X_ /tmp/conf; cat /tmp/conf"""
    assert container(env=env).run(script) == "plain=a&b\nhidden=1\nboth=4\n# kept\nlast=0\na.b=5\n"


def test_quarkus_listeners_work_from_outside_and_inside(container):
    box = container()
    url = f"pulsar://localhost:{box.publish_port(6650)}"
    listeners = f"internal:pulsar://localhost:6650,external:{url}"
    script = f"export PULSAR_PREFIX_advertisedListeners={listeners}; {APPLY}; pulsar standalone"
    box.start("sh", "-c", script)
    assert exchange(url, "a") == exchange(url, "b", listener_name="external") == ["hello"]
    box.run("bin/pulsar-client produce -m inside c")


def test_a_network_and_its_host_each_get_their_own_address(container):
    box = container()
    inside, outside = f"pulsar://{box.address}:6650", f"pulsar://127.0.0.1:{box.publish_port(6660)}"
    script = f"""echo advertisedListeners=in:{inside},out:{outside} >>conf/standalone.conf
        sed -i 's|^bindAddresses=.*|bindAddresses=out:pulsar://0.0.0.0:6660|' conf/standalone.conf
        sed -i s/info/debug/ conf/log4j2.yaml; exec bin/pulsar standalone"""
    box.start("bash", "-ec", script)
    assert exchange(inside, "a") == exchange(outside, "b") == ["hello"]
    assert exchange(f"http://{box.address}:8080", "c") == ["hello"]


def test_the_tools_of_init_scripts_work(container):
    box = container().start("bin/pulsar", "standalone")
    output = box.run("""
        bin/pulsar-admin brokers healthcheck
        pulsar-admin tenants create a; pulsar-admin namespaces create a/b
        pulsar-admin topics create-partitioned-topic a/b/c -p 2
        pulsar-admin topics create-subscription a/b/c -s s
        pulsar-client produce a/b/c -m greeting; pulsar-client consume a/b/c -s s -n 1
        pulsar-perf produce -m 10 t
        curl -fsS http://localhost:8080/admin/v2/tenants | tr -d '"'
        cat /proc/net/tcp* | awk '{print $2}' | grep -i :19FA; </dev/tcp/localhost/6650; seq 1""")
    assert output.startswith("ok")
    assert "content:greeting" in output
    assert "[a,public,pulsar]" in output


def test_tokens_are_set_up_as_the_dotnet_module_does(container):
    env = {
        "authenticationEnabled": "true",
        "authorizationEnabled": "true",
        "authenticationProviders": "org.apache.pulsar.broker.authentication."
        "AuthenticationProviderToken",
        "superUserRoles": "test-user",
        "PULSAR_PREFIX_tokenSecretKey": "file:///tmp/secret.key",
    }
    box = container(env=env)
    box.run("bin/pulsar tokens create-secret-key --output /tmp/secret.key")
    box.start("bash", "-c", TESTCONTAINERS).run("healthcheck")
    assert box.attempt("bin/pulsar-admin tenants list").returncode != 0
    assert "public" in box.run("""
        token=$(bin/pulsar tokens create --secret-key /tmp/secret.key --subject test-user)
        export CLIENT_PREFIX_authParams=token:$token
        export CLIENT_PREFIX_authPlugin=org.apache.pulsar.client.impl.auth.AuthenticationToken
        bin/apply-config-from-env.py --prefix CLIENT_PREFIX_ conf/client.conf
        bin/pulsar-admin tenants list""")


def test_the_daemon_script_starts_and_stops_the_broker(container):
    output = container().run("""
        bin/pulsar-daemon start standalone -nfw -nss; pulsar-admin tenants create kept
        bin/pulsar-daemon restart standalone; pulsar-admin tenants list
        if bin/pulsar-daemon start standalone; then exit 1; fi
        bin/pulsar-daemon stop standalone
        if healthcheck; then exit 1; fi""")
    assert "kept" in output.split()


def test_the_other_roles_of_a_cluster_let_the_broker_start(container):
    zookeeper = """bin/apply-config-from-env.py conf/zookeeper.conf
        bin/generate-zookeeper-config.sh conf/zookeeper.conf; exec bin/pulsar zookeeper"""
    box = container().start("bash", "-ec", zookeeper, until="does not need zookeeper")
    box.run("bin/pulsar-zookeeper-ruok.sh; healthcheck")
    box.run("bin/pulsar initialize-cluster-metadata --cluster cluster-a --zookeeper zk:2181")
    bookie = "bin/apply-config-from-env.py conf/bookkeeper.conf && exec bin/pulsar bookie"
    container().start("bash", "-c", bookie, until="does not need bookie").run("healthcheck")

    box = container(env={"clusterName": "cluster-a", "metadataStoreUrl": "zk:zookeeper:2181"})
    box.start("bash", "-c", "bin/apply-config-from-env.py conf/broker.conf && bin/pulsar broker")
    assert get(box, "/admin/v2/clusters") == '["cluster-a"]'
    assert exchange(f"pulsar://{box.address}:6650") == ["hello"]


@pytest.mark.parametrize("user", ["root", "1234", "1234:1234"])
def test_another_user_can_run_it(container, user):
    box = container(flags=[f"--user={user}"], env={"clusterName": "east"})
    box.start("bash", "-c", TESTCONTAINERS)
    assert get(box, "/admin/v2/clusters") == '["east"]'


def test_a_volume_outlasts_the_container_and_keeps_pulsars_files(container, tmp_path):
    volume = tmp_path / "volume"
    (volume / "standalone").mkdir(parents=True)
    volume.chmod(0o777)
    for count in 1, 2:
        box = container(flags=[f"--volume={volume}:/pulsar/data"]).start("pulsar", "standalone")
        assert exchange(f"pulsar://{box.address}:6650") == ["hello"] * count
        assert "not on a volume" not in box.log()
        box.remove()
    assert (volume / "standalone").is_dir()


def test_data_that_will_not_last_gets_a_warning(container, tmp_path):
    box = container().start("geminga", "serve", "--data-dir", "/tmp/data")
    assert "/tmp/data is not on a volume" in box.log()

    anonymous = tmp_path / "volumes" / ("0123abcd" * 8) / "_data"
    anonymous.mkdir(parents=True)
    anonymous.chmod(0o777)
    box = container(flags=[f"--volume={anonymous}:/pulsar/data"]).start("pulsar", "standalone")
    assert "but on an anonymous volume" in box.log()


def build_plugin(folder, processor):
    source = ROOT / "examples/entry-filter/max_size.c"
    flags = ["-shared", "-fPIC", "-I", ROOT / "broker/filter", "-o", folder / "filter.so"]
    sysroot = f"--sysroot={ROOT}/build/{processor}/sysroot/root"
    subprocess.run([f"{processor}-linux-gnu-gcc", sysroot, *flags, source], check=True)


def test_it_loads_a_plugin(container, tmp_path):
    tmp_path.chmod(0o755)
    build_plugin(tmp_path, platform.machine())
    env = {"entryFiltersDirectory": "/filters", "entryFilterNames": "max-size"}
    box = container(env=env, flags=[f"--volume={tmp_path}:/filters"]).start("pulsar", "standalone")
    assert exchange(f"pulsar://{box.address}:6650") == ["hello"]


def test_the_image_for_the_other_processor_serves_and_loads_a_plugin(tmp_path):
    name = buildah("from", "--pull=never", FOREIGN)
    tree = Path(buildah("mount", name))
    emulate = [f"qemu-{FOREIGN_PROCESSOR}", "-L", tree]
    build_plugin(tmp_path, FOREIGN_PROCESSOR)
    settings = {"entryFiltersDirectory": tmp_path, "entryFilterNames": "max-size"}
    broker = Broker(tmp_path, tree / "usr/bin/geminga", emulate, **settings).start()
    assert exchange(broker.url) == ["hello"]
    health = [tree / "usr/bin/curl", "--fail", f"{broker.web_url}/geminga/v1/health"]
    for command in health, [tree / "usr/bin/bash", "-c", ":"], [tree / "usr/bin/true"]:
        subprocess.run([*emulate, *command], check=True)
    broker.stop()
    buildah("rm", name)


def test_the_package_runs_on_a_bare_debian_as_its_unit_says(container):
    box = container(image=INSTALLED)
    unit = dict(
        re.findall(r"^(\w+)=(.*)", box.run("cat /lib/systemd/system/geminga.service"), re.M)
    )
    box.run(f"install -d -o {unit['User']} /var/lib/{unit['StateDirectory']}")
    box.run("echo bindAddress=0.0.0.0 >>/etc/geminga/geminga.conf")
    box.flags = [f"--user={unit['User']}"]
    box.start(*unit["ExecStart"].split())
    assert exchange(f"pulsar://{box.address}:6650") == ["hello"]
    assert "default/t" in box.run("geminga admin topics list public/default")
    box.flags = []
    box.run("dpkg --purge geminga; test ! -e /etc/geminga; test -s /var/lib/geminga/geminga.mdb")


@pytest.mark.parametrize("path", sorted(ROOT.glob("docker/compose*.yaml")), ids=lambda p: p.name)
def test_compose_accepts_a_file_and_its_mounts_exist(path):
    resolved = subprocess.check_output([COMPOSE, "--file", path, "config"], text=True)
    assert "/pulsar/data" in resolved
    for source in re.findall(r"- (\./[^:]+):", path.read_text()):
        assert (path.parent / source).is_file()


def test_the_dashboard_uses_only_metrics_that_are_served(container):
    box = container().start("pulsar", "standalone")
    box.run("pulsar-admin topics create t; pulsar-admin topics create-subscription t -s s")
    served = set(re.findall(r"^(\w+)\{", get(box, "/metrics"), re.M))
    panels = json.loads((ROOT / "docker/monitoring/geminga.json").read_text())["panels"]
    for target in (target for panel in panels for target in panel["targets"]):
        [metric] = re.findall(r"(?:pulsar|process)_\w+", target["expr"])
        assert metric in served
