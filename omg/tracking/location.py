"""Where the store is."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, make_url

DEFAULT_DATABASE = Path("mlruns/mlflow.db")


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(DEFAULT_DATABASE)


def sqlite_uri(database: Path) -> str:
    return URL.create("sqlite", database=database.absolute().as_posix()).render_as_string()


def sqlite_file(uri: str) -> Path | None:
    return Path(make_url(uri).database or "").absolute() if uri.startswith("sqlite:") else None


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "omg"


def follow_move(database: Path, old: str, new: str) -> None:
    """Point runs at their artifacts' new place: MLflow stores absolute paths and has no API."""
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": old, "new": new},
            )
