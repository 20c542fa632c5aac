"""Containers without an engine. Each has its own processes and network, which a veth pair joins to
the tests' network. `./dev test image` gives the tests a network of their own too."""

import contextlib
import itertools
import os
import socket
import subprocess
import threading

import pytest
from harness import eventually
from images import BUILDAH, IMAGE, buildah

numbers = itertools.count(1)


def relay(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


class Container:
    def __init__(self, folder, image=IMAGE, env=None, flags=()):
        number = next(numbers)
        self.address = f"10.77.{number}.2"
        self.stdout, self.stderr = folder / f"{number}.out", folder / f"{number}.err"
        self.name = buildah("from", "--pull=never", image)
        self.flags = [*flags, *(f"--env={key}={value}" for key, value in (env or {}).items())]
        self.servers, self.process = [], None

        # As the first process of its namespace, this one takes all the others with it.
        isolate = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
        self.holder = subprocess.Popen(
            [*isolate, "bash", "-c", "echo; sleep infinity & wait"], stdout=subprocess.PIPE
        )
        self.holder.stdout.readline()
        spaces = f"/proc/{self.holder.pid}/ns"
        self.enter = ["nsenter", f"--net={spaces}/net", f"--mount={spaces}/mnt"]
        self.enter.append(f"--pid={spaces}/pid_for_children")
        outside = f"""link add veth{number} type veth peer name eth0 netns {self.holder.pid}
            address add 10.77.{number}.1/24 dev veth{number}
            link set veth{number} up"""
        inside = f"address add {self.address}/24 dev eth0\nlink set eth0 up\nlink set lo up"
        subprocess.run(["ip", "-batch", "-"], input=outside, text=True, check=True)
        subprocess.run([*self.enter, "ip", "-batch", "-"], input=inside, text=True, check=True)

    def command(self, *words):
        run = [*BUILDAH, "run", "--isolation=chroot", *self.flags]
        return [*self.enter, *run, self.name, "--", *words]

    def start(self, *words, until=" is ready at "):
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                self.command(*words), stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )
        eventually(lambda: until in self.log() or self.process.poll() is not None)
        assert until in self.log()
        return self

    def log(self):
        return self.stdout.read_text() + self.stderr.read_text()

    def attempt(self, script):
        command = self.command("bash", "-ec", script)
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def run(self, script):
        result = self.attempt(script)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def publish_port(self, port):
        """As `docker run -p`: returns a free port of localhost that leads to `port`."""
        server = socket.create_server(("127.0.0.1", 0))
        self.servers.append(server)

        def serve():
            with contextlib.suppress(OSError):
                while True:
                    pair = server.accept()[0], socket.create_connection((self.address, port))
                    for ends in pair, pair[::-1]:
                        threading.Thread(target=relay, args=ends, daemon=True).start()

        threading.Thread(target=serve, daemon=True).start()
        return server.getsockname()[1]

    def remove(self):
        """Kills whatever runs in it, as the end of a container usually does."""
        if self.holder.returncode is not None:
            return
        self.holder.kill()
        self.holder.communicate()
        if self.process:
            self.process.wait()
        for server in self.servers:
            server.close()
        buildah("rm", self.name)


@pytest.fixture(scope="session", autouse=True)
def own_network():
    assert os.readlink("/proc/self/ns/net") != os.readlink(f"/proc/{os.getppid()}/ns/net"), (
        "These tests add interfaces. Run them with `./dev test image`"
    )
    subprocess.check_call(["ip", "link", "set", "lo", "up"])


@pytest.fixture
def container(tmp_path):
    made = []

    def make(**options):
        made.append(Container(tmp_path, **options))
        return made[-1]

    yield make
    for each in made:
        each.remove()
