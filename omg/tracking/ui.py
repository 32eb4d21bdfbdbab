"""MLflow's own web interface."""

import os
import socket
import sys
from typing import NoReturn

from omg.console import note
from omg.errors import OmgError

LOOPBACK = "127.0.0.1"


def serve(uri: str, port: int) -> NoReturn:
    """Become MLflow's server, so that Ctrl-C and signals reach it."""
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise OmgError(f"cannot listen on port {port}; choose another with port=N") from error
    note(f"MLflow is starting at http://{LOOPBACK}:{port} (Ctrl-C stops it).")
    # In the environment, a database password stays out of the process list.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = ["--host", LOOPBACK, "--port", str(port), "--workers", "1"]
    os.execve(
        sys.executable, [sys.executable, "-m", "mlflow", "server", *options], os.environ | settings
    )
