"""A real S3 server on loopback, for the benchmark and the tests. $WEED is SeaweedFS's binary."""

import json
import os
import re
import subprocess
from pathlib import Path

from processes import free_ports, wait_for

KEY_ID, SECRET = "geminga", "a secret/with+signs"
CURL = ["curl", "-s", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"]
CURL += ["-u", f"{KEY_ID}:{SECRET}", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]


class S3Server:
    def __init__(self, folder: Path) -> None:
        config = folder / "s3.json"
        credentials = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        actions = ["Admin", "Read", "Write", "List"]
        identity = {"name": "geminga", "credentials": credentials, "actions": actions}
        config.write_text(json.dumps({"identities": [identity]}))
        parts = ("s3", "master", "volume", "filer")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        ports = free_ports(len(names))
        self.port = ports[0]
        self.url = f"http://127.0.0.1:{self.port}"
        command = [os.environ["WEED"], "server", "-s3", f"-dir={folder}", f"-s3.config={config}"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256", "-volume.max=200"]
        command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
        with (folder / "s3.log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def __enter__(self) -> "S3Server":
        try:
            wait_for(lambda: "ListAllMyBuckets" in self.request("GET", ""))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def request(self, method: str, path: str) -> str:
        command = [*CURL, "-X", method, f"{self.url}/{path}"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def keys(self, bucket: str) -> list[str]:
        return re.findall("<Key>(.*?)</Key>", self.request("GET", bucket))

    def uploads(self, bucket: str) -> list[str]:
        return re.findall("<UploadId>(.*?)</UploadId>", self.request("GET", f"{bucket}?uploads="))

    def download(self, bucket: str, keys: list[str]) -> int:
        """Gets the objects one after another on one connection, and returns their size."""
        targets = [
            word for key in keys for word in ("-o", os.devnull, f"{self.url}/{bucket}/{key}")
        ]
        sizes = subprocess.check_output([*CURL, "--fail", "-w", "%{size_download} ", *targets])
        return sum(map(int, sizes.split()))
