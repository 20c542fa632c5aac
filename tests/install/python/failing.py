"""A user's tests that go wrong. test_wheel.py reads their reports."""

import os
import signal
import time

import pytest

pytestmark = pytest.mark.geminga(scope="module")


def test_first(geminga):
    pytest.fail("on purpose")


def test_second(geminga):
    geminga.fault("fail_admin")
    geminga.call("GET", "/admin/v2/persistent/public/default/t/stats")


def test_crash(geminga):
    os.kill(geminga.pid, signal.SIGKILL)
    while geminga.running:
        time.sleep(0.002)


def test_after_the_crash(geminga):
    geminga.reset()


def test_without_a_broker():
    pytest.fail("on purpose")


@pytest.mark.geminga(init="topics: {orders: {subscription: [billing]}}")
def test_bad_init(geminga):
    pass


@pytest.mark.geminga(settings={"brokerServicePort": "many"})
def test_bad_setting(geminga):
    pass


@pytest.mark.geminga(scope="galaxy")
def test_bad_scope(geminga):
    pass


@pytest.mark.geminga("topics: {}")
def test_bad_marker(geminga):
    pass
