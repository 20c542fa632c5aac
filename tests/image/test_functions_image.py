"""The image's target `functions`, and what the plain image says in its place."""

import shutil

import pytest
from images import FUNCTIONS
from samples import JAR, NAR, build_samples

STARTED = "Function worker service started"
ROUTE = "admin/v3/functions/public/default"
CONFIG = '{"runtime":"JAVA","className":"samples.Exclaim","inputs":["in"],"output":"out"}'


@pytest.fixture(scope="module")
def mounts(tmp_path_factory):
    build_samples(tmp_path_factory.mktemp("classes"))
    folder = tmp_path_factory.mktemp("connectors")
    shutil.copy(NAR, folder)
    folder.chmod(0o755)
    return [f"--volume={folder}:/pulsar/connectors:ro", f"--volume={JAR}:/function.jar:ro"]


def script_that_runs_a_function(address):
    return f"""pulsar-admin topics create-subscription out -s s
        curl -sS --fail-with-body {address}/{ROUTE}/f -F data=@/function.jar \\
            -F 'functionConfig={CONFIG};type=application/json'
        until pulsar-admin topics subscriptions in | grep /f; do sleep 0.1; done
        pulsar-client produce in -m hello; pulsar-client consume out -s s -n 1"""


def test_the_plain_image_says_how_to_get_a_worker(container):
    result = container().attempt("bin/pulsar functions-worker")
    assert result.returncode == 1
    assert "--target functions" in result.stderr
    box = container(env={"functionsWorkerEnabled": "true"}).start("pulsar", "standalone")
    assert "Functions and connectors are off" in box.log()
    box.run("healthcheck")


def test_standalone_runs_a_function_and_knows_a_mounted_connector(container, mounts):
    box = container(image=FUNCTIONS, flags=mounts).start("pulsar", "standalone", until=STARTED)
    box.run("healthcheck")
    assert "[worker]" not in box.log()
    assert "content:hello!" in box.run(script_that_runs_a_function("localhost:8080"))
    assert "samples.FileSink" in box.run("curl -f localhost:8080/admin/v3/sinks/builtinsinks")


def test_standalone_can_do_without_it(container):
    box = container(image=FUNCTIONS).start("pulsar", "standalone", "-nfw")
    assert "is not enabled" in box.run(f"healthcheck; curl localhost:8080/{ROUTE}")
    assert "java" not in box.run("ps -o comm")


def test_a_worker_that_refuses_its_file_fails_the_health_check(container):
    script = """echo 'stateStorageServiceUrl: bk://localhost:4181' >/tmp/w.yml
        exec pulsar standalone -fwc /tmp/w.yml"""
    box = container(image=FUNCTIONS).start("bash", "-c", script, until="cannot start")
    result = box.attempt("healthcheck")
    assert result.returncode == 1
    assert "cannot honour stateStorageServiceUrl" in result.stdout


def test_the_daemon_script_runs_a_worker_alone_for_other_containers(container, mounts):
    box = container(image=FUNCTIONS, flags=[*mounts, "--user=1234"], env={"PF_workerId": "apart"})
    box.start("pulsar", "broker")
    output = box.run(f"""bin/gen-yml-from-env.py conf/functions_worker.yml
        pulsar-daemon start functions-worker; healthcheck
        curl -f {box.address}:6750/admin/v2/worker/cluster
        {script_that_runs_a_function(f"{box.address}:6750")}
        pulsar-daemon stop functions-worker; healthcheck; ls /tmp""")
    assert '"workerId":"apart"' in output
    assert ":6750 answers with status 200" in output
    assert "content:hello!" in output
    assert "geminga-worker" not in output
    assert box.attempt("curl localhost:6750").returncode == 7
