"""MLflow's own web interface."""

import json
import os
import socket
import sys
from collections.abc import Sequence
from typing import NoReturn

from omg.console import note
from omg.errors import OmgError
from omg.evaluation.results import OUT_OF_FOLD
from omg.tracking import names

LOOPBACK = "127.0.0.1"
VIEW = "mlflow.sharedViewState.omg"  # the experiment's tag


def table_view(targets: Sequence[str]) -> str:
    """A saved view of the table of runs, which by itself shows no scores."""
    scores = (names.metric(part, "ccc", t) for part in ("validation", OUT_OF_FOLD) for t in targets)
    return json.dumps({"selectedColumns": [f"metrics.`{score}`" for score in scores]})


def table_page(experiment_id: str) -> str:
    return (
        f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey=omg"
    )


def serve(uri: str, port: int, page: str) -> NoReturn:
    """Become MLflow's server, so that Ctrl-C and signals reach it."""
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise OmgError(f"cannot listen on port {port}; choose another with port=N") from error
    note(f"MLflow is starting (Ctrl-C stops it). Open:\nhttp://{LOOPBACK}:{port}{page}")
    # In the environment, a database password stays out of the process list.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    settings["PYTHONWARNINGS"] = "ignore"
    options = ["--host", LOOPBACK, "--port", str(port), "--workers", "1"]
    options += ["--uvicorn-opts", "--log-level warning"]  # or the link scrolls away
    os.execve(
        sys.executable, [sys.executable, "-m", "mlflow", "server", *options], os.environ | settings
    )
