"""`omg ui`: MLflow's interface on this store."""

from omg.config.settings import UiSettings
from omg.errors import without_credentials
from omg.tracking import location
from omg.tracking.connection import open_store
from omg.tracking.ui import serve


def main(settings: UiSettings) -> None:
    uri = location.tracking_uri()
    if uri.startswith(("http:", "https:")):
        print(f"The store is a server with its own interface: {without_credentials(uri)}")
        return
    with open_store():  # creates the tables under the lock, and follows a moved folder
        pass
    serve(uri, settings.port)
