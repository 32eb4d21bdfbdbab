"""MLflow's own web interface."""

import os
import socket
import sys
from collections.abc import Sequence
from typing import NoReturn
from urllib.parse import urlencode

from omg.console import note
from omg.errors import OmgError
from omg.evaluation.results import OUT_OF_FOLD
from omg.tracking import names

LOOPBACK = "127.0.0.1"


def runs_page(experiment_id: str, targets: Sequence[str]) -> str:
    """The path of the table of runs, with the scores as its columns. By itself it shows none."""
    scores = (names.metric(part, "ccc", t) for part in ("validation", OUT_OF_FOLD) for t in targets)
    columns = ",".join(f"metrics.`{score}`" for score in scores)
    query = urlencode({"workflowType": "machine_learning", "selectedColumns": columns}, safe=",")
    return f"/#/experiments/{experiment_id}/runs?{query}"


def serve(uri: str, port: int, page: str) -> NoReturn:
    """Become MLflow's server, so that Ctrl-C and signals reach it."""
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise OmgError(f"cannot listen on port {port}; choose another with port=N") from error
    note(f"MLflow is starting (Ctrl-C stops it). Open:\nhttp://{LOOPBACK}:{port}{page}")
    # In the environment, a database password stays out of the process list.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = ["--host", LOOPBACK, "--port", str(port), "--workers", "1"]
    options += ["--uvicorn-opts", "--log-level warning"]  # or the link scrolls away
    os.execve(
        sys.executable, [sys.executable, "-m", "mlflow", "server", *options], os.environ | settings
    )
