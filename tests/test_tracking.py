import json
import os
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

from omg.models.svr import Svr


@pytest.fixture
def audio(manifest):
    return "data=manifest", f"data.path={manifest}", "model=audio_svr", "regressor.most_counts=2"


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt, "KILLED"), (OSError, "FAILED")])
def test_a_run_that_stops_is_closed_and_never_used(omg, audio, monkeypatch, fault, status):
    def fit(self, task):
        raise fault("stopped")

    monkeypatch.setattr(Svr, "fit", fit)
    assert omg.attempt("train", *audio).error
    assert [run.info.status for run in omg.runs()] == [status]
    assert "no finished run" in omg.fails("predict", "input=x.mp4")


def test_parallel_trials_share_a_new_store_and_fusion_takes_the_best(omg, audio):
    sweep = "-m", "regressor.C=0.001,1", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    command = [sys.executable, "-m", "omg", "train", *audio, *sweep, f"cache_dir={omg.cache_dir}"]
    subprocess.run(command, cwd=omg.folder, check=True)
    runs = {run.data.params["regressor.C"]: run.info for run in omg.runs()}
    assert [info.status for info in runs.values()] == ["FINISHED"] * 2
    assert omg.client.get_run(omg("fuse").run_id).data.tags["omg.members"] == runs["1"].run_id


def test_a_stored_model_runs_no_foreign_code_unless_trusted(omg, audio, manifest):
    file = omg.artifacts(omg("train", *audio).run_id) / "model/model.json"
    stored = json.loads(file.read_text())
    stored["features"]["_target_"] = "mine.Features"
    file.write_text(json.dumps(stored))
    assert "add trust=true" in omg.fails("predict", f"input={manifest}")
    assert "cannot import" in omg.fails("predict", f"input={manifest}", "trust=true")
    file.write_text(json.dumps(stored | {"format": 99}))
    assert "upgrade omg" in omg.fails("predict", f"input={manifest}")


def test_the_ui_serves_this_store(omg, audio):
    run_id = omg("train", *audio).run_id
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "omg", "ui", f"port={port}"]
    server = subprocess.Popen(command, cwd=omg.folder, start_new_session=True)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        while server.poll() is None:
            try:
                socket.create_connection(("127.0.0.1", port)).close()
                break
            except ConnectionRefusedError:
                time.sleep(0.2)
        url = f"http://127.0.0.1:{port}/api/2.0/mlflow/runs/get?run_id={run_id}"
        assert json.load(direct.open(url))["run"]["info"]["run_name"] == "audio_svr"
    finally:
        os.killpg(server.pid, 9)
        server.wait()
