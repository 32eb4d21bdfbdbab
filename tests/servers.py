"""Real servers on the loopback address."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"


def free_port():
    with socket.create_server((LOOPBACK, 0)) as free:
        return free.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def running(command, environment=(), **options):
    """A process, which is killed with its children when the block ends."""
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment = os.environ | path | dict(environment)
    process = subprocess.Popen(
        [*map(str, command)], env=environment, start_new_session=True, **options
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def serving(command, port, environment=(), **options):
    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    with running(command, environment, **options) as process:
        wait_until(listens)
        yield f"http://{LOOPBACK}:{port}"


def request(url, body=None):
    content = None if body is None else json.dumps(body).encode()
    message = urllib.request.Request(url, content, {"Content-Type": "application/json"})
    return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(message))


def mlflow_server(store, artifacts, port):
    options = (
        "--host",
        LOOPBACK,
        "--port",
        port,
        "--workers",
        1,
        "--artifacts-destination",
        artifacts,
    )
    settings = {"MLFLOW_BACKEND_STORE_URI": store, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return serving(["mlflow", "server", *options], port, settings)
