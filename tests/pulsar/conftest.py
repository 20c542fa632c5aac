import os

import pytest
from standalone import PULSAR_5, SMALL, Pulsar

PACKAGES = {
    "enablePackagesManagement": "true",
    "packagesManagementStorageProvider": "org.apache.pulsar.packages.management.storage.filesystem."
    "FileSystemPackagesStorageProvider",
}


@pytest.fixture(scope="session")
def shared_settings():
    return {
        "transactionCoordinatorEnabled": "true",
        "forceDeleteNamespaceAllowed": "true",
        "forceDeleteTenantAllowed": "true",
        "brokerDeleteInactiveTopicsEnabled": "false",
        "replicatedSubscriptionsSnapshotFrequencyMillis": 200,
    }


@pytest.fixture(scope="session")
def apache(tmp_path_factory, shared_settings):
    with Pulsar(tmp_path_factory.mktemp("pulsar"), **shared_settings, **PACKAGES) as pulsar:
        yield pulsar


@pytest.fixture
def apache_5(tmp_path, shared_settings):
    with Pulsar(tmp_path / "pulsar5", SMALL, PULSAR_5, **shared_settings) as pulsar:
        yield pulsar


@pytest.fixture
def unique():
    """A name that no other test uses, since they all share one Pulsar."""
    return "u" + os.urandom(4).hex()
