"""What goes wrong gets a clear error, and messaging goes on."""

import os
import signal
import subprocess

from certificates import make_certificate
from harness import TOPICS, Broker, eventually, publish, read_all, texts
from pipeline import EXCLAIM, PATIENCE_S, await_running, instance, trigger, worker_pids
from pulsar_admin import TOKEN_PLUGIN, PulsarAdmin
from samples import JAR, NAR
from tools import output

KEY = "data:,a key of thirty-two bytes, or more"


def token_of(role):
    return output("tokens", "create", "--secret-key", KEY, "--subject", role).strip()


def expect_messaging(client):
    publish(client, ["still here"], "plain")
    assert texts(read_all(client, "plain"))[-1] == "still here"


def test_a_bad_package_is_refused_and_leaves_nothing(admin, broker, client, tmp_path):
    text, cut = tmp_path / "text.jar", tmp_path / "cut.jar"
    text.write_text("This is no archive")
    cut.write_bytes(JAR.read_bytes()[:-200])
    create = f"functions create {EXCLAIM} --jar"
    for command, package, reason in [
        (create, text, "not a valid JAR"),
        (create, cut, "not a valid JAR"),
        (create.replace("samples.Exclaim", "samples.Absent"), JAR, "samples.Absent"),
        ("sinks create --name file -i out -a", JAR, "pulsar-io.yaml"),
        (create.replace("exclaim", "a@b"), JAR, "name of a function cannot have an @"),
        (f"sinks create --name file -i out -a {NAR} --transform-function", JAR, "as a package"),
    ]:
        assert reason in admin.complaint(command, package)
    for kind in ("function", "sink"):
        assert broker.admin("GET", f"/admin/v3/{kind}s/public/default") == []
        assert broker.admin("GET", f"/admin/v3/packages/{kind}/public/default") == []

    admin(create, JAR)
    assert "not a valid JAR" in admin.complaint("functions update --name exclaim --jar", text)
    assert trigger(admin) == "x!"
    expect_messaging(client)


def test_a_function_whose_package_is_gone_says_so_and_takes_a_new_one(admin, broker, pipeline):
    package = "function://public/default/exclaim@0"
    pipeline.create(admin)
    admin(f"packages delete {package}")
    broker.stop()
    broker.start()
    await_running(admin, "sinks", "file")
    eventually(lambda: f"{package} does not exist" in instance(admin)["error"])
    admin("functions update --name exclaim --jar", JAR)
    assert trigger(admin) == "x!"


def test_an_oversized_upload_is_refused(admin, broker, client, tmp_path):
    huge = tmp_path / "huge.jar"
    with huge.open("wb") as file:
        file.truncate(2**30 + 2**21)
    for command in (
        "packages upload function://public/default/p@1 --description P --path",
        f"functions create {EXCLAIM} --jar",
    ):
        assert "exceeds the limit" in admin.complaint(command, huge)
    assert broker.admin("GET", "/admin/v3/packages/function/public/default") == []
    expect_messaging(client)


def test_a_dead_worker_is_named_and_comes_back(admin, broker, client):
    def kill_and_ask():
        for worker in worker_pids(broker):
            os.kill(worker, signal.SIGKILL)
        return admin.run("functions list")

    admin(f"functions create {EXCLAIM} --jar", JAR)
    assert trigger(admin) == "x!"
    eventually(lambda: "killed by signal 9" in kill_and_ask()[1], PATIENCE_S)
    expect_messaging(client)
    assert trigger(admin, "y") == "y!"


def test_without_a_worker_the_error_says_how_to_get_one(shell, tmp_path):
    broker = Broker(tmp_path).start()
    try:
        admin = PulsarAdmin(shell, broker)
        assert "--functions" in admin.complaint("functions list")
        # The answer comes while most of this one is still to be sent.
        large = tmp_path / "large.jar"
        large.write_bytes(bytes(50_000_000))
        assert "--functions" in admin.complaint(f"functions create {EXCLAIM} --jar", large)
    finally:
        broker.stop()


def test_state_is_refused_in_the_api_and_in_a_function(admin, broker, client):
    subscription = "public/default/count"
    count = EXCLAIM.replace("exclaim", "count").replace("Exclaim", "Count")
    admin(f"functions create {count} --jar", JAR)
    # As in Pulsar, it could not give the topic its schema after a message without one.
    eventually(lambda: broker.request("GET", f"{TOPICS}/in/subscriptions")[1] == [subscription])
    assert "no state" in admin.complaint("functions querystate --name count --key a")
    publish(client, ["a"], "in")
    eventually(lambda: instance(admin, name="count")["numUserExceptions"] > 0)
    thrown = instance(admin, name="count")["latestUserExceptions"][0]["exceptionString"]
    assert "no function state" in thrown


def test_each_kind_needs_its_grant(shell, start_broker, pipeline):
    broker = start_broker(
        authenticationEnabled="true",
        authenticationProviders="token",
        tokenSecretKey=KEY,
        authorizationEnabled="true",
        superUserRoles="root,worker",
        brokerClientAuthenticationPlugin=TOKEN_PLUGIN,
        brokerClientAuthenticationParameters=f"token:{token_of('worker')}",
    )

    root, ann = (PulsarAdmin(shell, broker, token_of(role)) for role in ("root", "ann"))
    grant = "namespaces grant-permission public/default --role ann --actions"
    assert "Authentication required" in PulsarAdmin(shell, broker).complaint("functions list")
    root(grant, "produce,consume")
    assert "not authorized" in ann.complaint(f"functions create {EXCLAIM} --jar", JAR)

    root(grant, "functions")
    assert ann("functions list") == ""
    assert "not authorized" in ann.complaint("sinks create --name file -i out -a", NAR)
    assert "not authorized" in ann.complaint("sources list")
    assert "not authorized" in ann.complaint("packages list --type function public/default")
    assert "super-user" in ann.complaint("functions-worker get-cluster")

    root(grant, "functions,sources,sinks")
    pipeline.create(ann)
    pipeline.feed(["a"])
    pipeline.expect(["a!"])
    assert trigger(ann) == "x!"
    assert root.json("functions-worker get-cluster")["workerHostname"] == "127.0.0.1"


def test_a_set_up_that_cannot_work_fails_with_the_setting_to_change(start_broker, tmp_path):
    def failure_of(**settings):
        command = Broker(tmp_path, flags=["--functions"], **settings).command()
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
        assert result.returncode == 1
        assert "starts again" not in result.stderr
        return result.stderr.splitlines()[-1]

    assert "encryptionRequireOnProducer" in failure_of(encryptionRequireOnProducer="true")

    tls = make_certificate(tmp_path, "localhost", "-addext", "subjectAltName=DNS:localhost")
    tls |= {"brokerServicePort": "", "brokerServicePortTls": 0, "webServicePortTls": 0}
    assert "brokerClientTrustCertsFilePath" in failure_of(**tls)
    broker = start_broker(**tls, brokerClientTrustCertsFilePath=tls["tlsCertificateFilePath"])
    assert broker.admin("GET", "/admin/v3/functions/public/default") == []
