"""A broker, and workers that run apart from it."""

import os
import subprocess

from harness import BINARY, Broker, eventually
from pipeline import PATIENCE_S
from pulsar_admin import PulsarAdmin
from standalone import free_ports


class Alone:
    def __init__(self, shell, folder):
        [self.port] = free_ports(1)
        url = f"http://127.0.0.1:{self.port}"
        self.broker = Broker(folder, flags=["--test-controls"], functionWorkerWebServiceURL=url)
        self.broker.start()
        self.admin = PulsarAdmin(shell, self.broker)
        self.log = folder / "worker.log"
        self.workers = []

    def launch(self, **settings):
        settings = {
            "workerPort": self.port,
            "pulsarServiceUrl": self.broker.url,
            "pulsarWebServiceUrl": self.broker.web_url,
            **settings,
        }
        env = os.environ | {f"PF_{key}": str(value) for key, value in settings.items()}
        with self.log.open("a") as log:
            self.workers.append(subprocess.Popen([BINARY, "functions-worker"], env=env, stderr=log))
        return self.workers[-1]

    def start(self):
        """Returns at the worker's first answer."""
        worker = self.launch()
        route = "/admin/v3/functions/public/default"
        eventually(lambda: self.broker.request("GET", route)[0] == 200, PATIENCE_S)
        return worker

    def stop(self):
        for worker in self.workers:
            worker.terminate()
            worker.wait()
        self.broker.stop()
        print(self.log.read_text())
