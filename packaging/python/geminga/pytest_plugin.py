"""The fixtures `geminga`, `geminga_class`, `geminga_module` and `geminga_session`."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, Union

import pytest

from . import Geminga, GemingaError

Node = Union[pytest.Item, pytest.Collector]

SCOPES: dict[str, type[Node]] = {
    "function": pytest.Item,
    "class": pytest.Class,
    "module": pytest.Module,
    "session": pytest.Session,
}
OPTIONS = ("init", "settings", "token", "timeout", "scope")


@dataclass(eq=False)
class Lease:
    """A broker that lives as long as `owner`, for the tests in it that have these `options`."""

    owner: Node
    options: dict[str, Any]
    broker: Geminga
    # The wider fixtures that hold the broker. pytest does not call those again for each test.
    fixtures: set[str] = field(default_factory=set)
    # Where the current test's part of the log starts.
    log_start: int = 0

    def refresh(self) -> None:
        """Resets the broker, or replaces one that has ended or that cannot be reset."""
        if not self.broker.running:
            return self._restart()
        self.log_start = len(self.broker.log)
        try:
            self.broker.reset()
        except GemingaError as error:
            self._restart()
            raise GemingaError(f"The shared Geminga could not be reset: {error}") from None

    def _restart(self) -> None:
        self.log_start = 0
        self.broker.stop()
        self.broker.start()


@dataclass
class State:
    """Each worker of xdist has its own, and so its own brokers."""

    leases: list[Lease] = field(default_factory=list)
    # The leases of the current test, or between tests those of the last one.
    used: list[Lease] = field(default_factory=list)
    request: pytest.FixtureRequest | None = None

    def begin(self, lease: Lease) -> None:
        def end() -> None:
            self.leases.remove(lease)
            _run(lease.broker.stop)

        _run(lease.broker.start)
        self.leases.append(lease)
        lease.owner.addfinalizer(end)

    def note_use(self, lease: Lease) -> None:
        if lease not in self.used:
            self.used.append(lease)

    def note_fixtures(self, names: list[str]) -> None:
        for lease in self.leases:
            if lease.fixtures.intersection(names):
                self.note_use(lease)


STATE = pytest.StashKey[State]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("geminga_init", "Geminga's init file, relative to this file")
    parser.addini("geminga_settings", "Geminga's settings, as lines of key=value", "linelist")
    parser.addini("geminga_scope", f"The tests that share a Geminga: {', '.join(SCOPES)}")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[STATE] = State()
    config.addinivalue_line(
        "markers", f"geminga({', '.join(OPTIONS)}): how the test's broker is started and shared"
    )


def _options_of(node: Node) -> dict[str, Any]:
    """A marker overrides those around it, and they override the ini file. Settings add up."""
    config = node.config
    options: dict[str, Any] = {"scope": config.getini("geminga_scope") or "function"}
    if path := config.getini("geminga_init"):
        options["init"] = (config.inipath.parent if config.inipath else config.rootpath) / path
    settings = {}
    for line in config.getini("geminga_settings"):
        key, equals, value = line.partition("=")
        if not equals:
            pytest.fail(f"geminga_settings takes key=value, and not {line!r}", pytrace=False)
        settings[key.strip()] = value.strip()
    for marker in reversed(list(node.iter_markers("geminga"))):
        if marker.args or not marker.kwargs.keys() <= set(OPTIONS):
            pytest.fail(f"The marker geminga takes only {'=, '.join(OPTIONS)}=", pytrace=False)
        options.update(marker.kwargs)
        settings.update(marker.kwargs.get("settings") or {})
    if (scope := options["scope"]) not in SCOPES:
        pytest.fail(f"Geminga's scope is one of {', '.join(SCOPES)}, not {scope!r}", pytrace=False)
    return {**options, "settings": settings}


def _run(step: Callable[[], object]) -> None:
    """Fails the test with the broker's own words, since a traceback would add nothing."""
    try:
        step()
    except GemingaError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


def _lease(node: Node, scope: str | None = None) -> Lease:
    state = node.config.stash[STATE]
    options = _options_of(node)
    marked_scope = options.pop("scope")
    # As with pytest's own fixtures, a test outside any class is a class to itself.
    owner = node.getparent(SCOPES[scope or marked_scope]) or node
    for lease in state.leases:
        if lease.owner is owner and lease.options == options:
            break
    else:
        lease = Lease(owner, options, Geminga(**options))
        state.begin(lease)
    state.note_use(lease)
    return lease


def _shared(request: pytest.FixtureRequest) -> Geminga:
    lease = _lease(request.node, request.scope)
    lease.fixtures.add(f"geminga_{request.scope}")
    return lease.broker


@pytest.fixture
def geminga(request: pytest.FixtureRequest) -> Geminga:
    """A running broker: the test's own, or with a wider scope one that has been reset."""
    return _lease(request.node).broker


@pytest.fixture(scope="class")
def geminga_class(request: pytest.FixtureRequest) -> Geminga:
    """The class's broker, which is reset between tests. Fixtures of a class can use it."""
    return _shared(request)


@pytest.fixture(scope="module")
def geminga_module(request: pytest.FixtureRequest) -> Geminga:
    """The module's broker, which is reset between tests. Fixtures of a module can use it."""
    return _shared(request)


@pytest.fixture(scope="session")
def geminga_session(request: pytest.FixtureRequest) -> Geminga:
    """The session's broker, which is reset between tests. Any fixture can use it."""
    return _shared(request)


@pytest.fixture(autouse=True)
def _geminga_watch(request: pytest.FixtureRequest) -> Iterator[None]:
    """Sees the fixtures that a test asks for as it runs, and blames a crash on that test."""
    state = request.config.stash[STATE]
    state.request = request
    yield
    state.request = None
    state.note_fixtures(request.fixturenames)
    for lease in state.used:
        if not lease.broker.running:
            _run(lease.broker.stop)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """The reset comes after the last test's clients have closed, and before any new fixture."""
    state = item.config.stash[STATE]
    while state.used:
        if (lease := state.used.pop()) in state.leases:
            _run(lease.refresh)
    state.note_fixtures(getattr(item, "fixturenames", []))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if not report.failed:
        return
    state = item.config.stash[STATE]
    if state.request:
        state.note_fixtures(state.request.fixturenames)
    for lease in state.used:
        log = lease.broker.log[lease.log_start :] or "Nothing was logged during this test."
        report.sections.append(("Captured Geminga log", log))
