"""A user's tests, which test_wheel.py runs against the installed wheel."""

import os
import subprocess
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from geminga import Geminga, GemingaError, RefusedError, find_program

TOPICS = "/admin/v2/persistent/public/default"


def topics(broker):
    return sorted(name.rpartition("/")[2] for name in broker.call("GET", TOPICS))


def setting(broker, key):
    return broker.call("GET", "/admin/v2/brokers/configuration/runtime")[key]


def soil(broker):
    """Checks that nothing is left of an earlier test, and leaves something of each kind."""
    assert "litter" not in topics(broker)
    assert broker.call("GET", "/geminga/v1/clock")["aheadSeconds"] == 0
    assert broker.call("GET", "/geminga/v1/faults") == {"faults": []}
    broker.call("PUT", f"{TOPICS}/litter")
    broker.advance(1)
    broker.fault("fail_send")


@pytest.mark.parametrize("turn", range(2))
@pytest.mark.parametrize(
    "scope",
    [
        pytest.param(scope, marks=pytest.mark.geminga(scope=scope))
        for scope in ("function", "class", "module", "session")
    ],
)
class TestScopes:
    def test_the_marker_chooses(
        self, geminga, geminga_class, geminga_module, geminga_session, scope, turn
    ):
        shared = {"class": geminga_class, "module": geminga_module, "session": geminga_session}
        assert [name for name in shared if shared[name] is geminga] == [scope] * (scope in shared)
        assert len({broker.pid for broker in shared.values()}) == 3
        for broker in {geminga, *shared.values()}:
            soil(broker)


@pytest.fixture(scope="session")
def application(geminga_session):
    return geminga_session.service_url


@pytest.mark.parametrize("turn", range(3))
def test_a_broker_that_is_asked_for_late_is_reset_too(request, turn):
    broker = request.getfixturevalue("geminga_session")
    soil(broker)
    assert request.getfixturevalue("application") == broker.service_url


@pytest.mark.geminga(init="topics: {a: {}}", settings={"maxProducersPerTopic": 3}, scope="class")
class TestMarkers:
    def test_a_class_has_its_init_file(self, geminga, geminga_class):
        assert geminga is geminga_class
        assert topics(geminga) == ["a"]

    @pytest.mark.geminga(settings={"allowAutoTopicCreation": False})
    def test_other_options_add_up_and_give_another_broker(self, geminga, geminga_class):
        assert geminga is not geminga_class
        assert topics(geminga) == ["a"]
        assert setting(geminga, "maxProducersPerTopic") == "3"
        assert setting(geminga, "allowAutoTopicCreation") == "false"


@pytest.mark.parametrize("init", ["topics: {a: {}}", Path("init.yaml"), {"topics": {"a": {}}}])
def test_an_init_file_is_applied_again_by_a_reset(init):
    with Geminga(init) as broker:
        broker.call("DELETE", f"{TOPICS}/a")
        assert topics(broker) == []
        broker.reset()
        assert topics(broker) == ["a"]


def test_the_clock(geminga):
    before = geminga.now()
    geminga.advance(timedelta(days=7))
    assert timedelta(days=7) <= geminga.now() - before < timedelta(days=7, minutes=1)


def test_a_fault(geminga):
    with geminga.fault("fail_admin", status=503) as fault:
        with pytest.raises(RefusedError, match=f"GET {TOPICS}: 503") as refusal:
            topics(geminga)
        assert (refusal.value.status, fault.hits) == (503, 1)
    assert topics(geminga) == []
    with geminga.fault("fail_admin"):
        geminga.clear_faults()
        assert topics(geminga) == []


def test_a_reply_that_is_not_json(geminga):
    assert "pulsar_version_info" in geminga.call("GET", "/metrics")
    assert geminga.call("GET", "/admin/v2/brokers/health") == "ok"


def test_a_path_is_escaped_once(geminga):
    geminga.call("PUT", f"{TOPICS}/für")
    geminga.call("PUT", f"{TOPICS}/%C3%A4?authoritative=false")
    assert topics(geminga) == ["für", "ä"]


def test_authentication(tmp_path):
    key, tokens = tmp_path / "key", [find_program(), "tokens"]
    subprocess.run([*tokens, "create-secret-key", "--output", key], check=True)
    token = subprocess.check_output([*tokens, "create", "--secret-key", key, "--subject", "admin"])
    settings = {
        "authenticationEnabled": True,
        "authenticationProviders": [
            "org.apache.pulsar.broker.authentication.AuthenticationProviderToken"
        ],
        "tokenSecretKey": key.as_uri(),
        "superUserRoles": ["root", "admin"],
    }
    with Geminga(settings=settings, token=token.decode().strip()) as broker:
        broker.reset()
    with Geminga(settings=settings) as broker, pytest.raises(RefusedError, match="401"):
        broker.reset()


def test_a_life():
    broker = Geminga()
    with pytest.raises(GemingaError, match="has not been started"):
        broker.call("GET", TOPICS)
    for _ in range(2):
        with broker:
            soil(broker)
            with pytest.raises(GemingaError, match="running already"):
                broker.start()
            with pytest.raises(GemingaError, match="Set brokerServicePortTls"):
                print(broker.service_url_tls)
        assert "Stopped" in broker.log
        with pytest.raises(GemingaError, match=r"(?s)reset: Geminga has ended.*Stopped"):
            broker.reset()
        assert not Path(f"/proc/{broker.pid}").exists()


def test_a_fork_leaves_the_broker_alone(geminga):
    if not (child := os.fork()):
        try:
            geminga.stop()
            geminga.call("PUT", f"{TOPICS}/forked")
        finally:
            os._exit(0 if geminga.running else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert topics(geminga) == ["forked"]


@pytest.mark.parametrize(
    ("script", "error"),
    [
        (None, "GEMINGA names .*/program, which is not a program"),
        ("no program", "did not start: .*Exec format error"),
        ("#!/bin/sh\nexec sleep 60", "was not ready in 0.1 s"),
    ],
)
def test_the_variable_names_the_program(script, error, tmp_path, monkeypatch):
    program = tmp_path / "program"
    if script:
        program.write_text(script)
        program.chmod(0o700)
    monkeypatch.setenv("GEMINGA", str(program))
    with pytest.raises(GemingaError, match=error):
        Geminga(timeout=0.1).start()


def test_a_search_finds_what_was_imported(geminga: Geminga, tmp_path: Path) -> None:
    fixture = tmp_path / "fixture.jsonl"
    fixture.write_text('{"value": {"n": 0.10000000000000000001}, "key": "k&"}\n{"value": "other"}')
    geminga.import_messages("a+b", fixture)
    [found] = geminga.search("a+b", key="k&", where="value.n > 0.1", parse_float=Decimal)
    assert found["value"] == {"n": Decimal("0.10000000000000000001")}

    geminga.import_messages("public/default/c", [{"value": "é", "properties": {"p": "%"}}])
    hour_ago = geminga.now() - timedelta(hours=1)
    [found] = geminga.search(properties={"p": "%"}, text="É", since=hour_ago)
    assert found["topic"] == "persistent://public/default/c"
    assert geminga.search(found["topic"], until=hour_ago) == []
    assert geminga.search("a+b", newest_first=True, limit=1)[0]["value"] == "other"
    with pytest.raises(RefusedError, match="column 1"):
        geminga.search("a+b", where="n > 1")
