"""Who may use the data folder, and what the broker says when it may not."""

import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BINARY, RELEASE

UMASK_022 = ["sh", "-c", 'umask 022 && exec "$@"', "sh"]


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]}


def test_a_new_store_is_private_to_its_user(start_broker):
    broker = start_broker(wrapper=UMASK_022)
    broker.open_journal()
    files = ["geminga.mdb", "geminga.mdb-lock", "geminga.journal"]
    assert modes(broker.data) == {"data": 0o700, **dict.fromkeys(files, 0o600)}


def test_a_store_that_anyone_could_read_is_closed_to_them_and_so_is_its_backup(broker, tmp_path):
    broker.open_journal()
    broker.kill()
    broker.data.chmod(0o755)
    files = ["geminga.mdb", "geminga.journal"]
    for name in files:
        (broker.data / name).chmod(0o644)
    command = [BINARY, "store", "backup", "--data-dir", broker.data, "--to", tmp_path / "backup"]
    subprocess.run(command, check=True, capture_output=True)
    assert modes(tmp_path / "backup") == {"backup": 0o750, "geminga.mdb": 0o640}
    broker.start()
    assert [modes(broker.data)[name] for name in files] == [0o640, 0o640]


@pytest.mark.parametrize("inside", ["", "data"])
def test_a_folder_of_roots_is_named_with_its_owner_the_user_and_the_cure(inside):
    user = 10000 if os.geteuid() == 0 else os.geteuid()
    with tempfile.TemporaryDirectory() as place:
        os.chmod(place, 0o755)
        command = [shutil.copy(BINARY, place), "serve", "--data-dir", Path("/usr", inside)]
        result = subprocess.run(command, user=user, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert "/usr belongs to root (0), with the mode 755, and Geminga runs as" in result.stderr
    assert f"Run `chown -R {user}` on it" in result.stderr


@pytest.mark.native
def test_a_limit_on_address_space_that_bounds_the_store_is_named(start_broker):
    # The sanitizers need more address space than this.
    broker = start_broker(binary=RELEASE, wrapper=["prlimit", f"--as={2_000_000 * 1024}"])
    assert "The store can hold only 1024 MiB" in broker.log.read_text()
