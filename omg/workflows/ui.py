"""`omg ui`: MLflow's interface on this store."""

from omg.config.settings import UiSettings
from omg.tracking import location
from omg.tracking.store import open_store
from omg.tracking.ui import serve


def main(settings: UiSettings) -> None:
    uri = location.tracking_uri()
    if uri.startswith(("http:", "https:")):
        print(f"The store is a server with its own interface: {location.without_credentials(uri)}")
        return
    with open_store():  # creates the tables under the lock, and follows a moved folder
        pass
    serve(uri, settings.port)
