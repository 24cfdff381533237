"""The library's front door."""

from os import PathLike

from buildrec_ros.database.database import Database
from buildrec_ros.localization.localizer import Localizer
from buildrec_ros.localization.settings import Settings
from buildrec_ros.mapping.releases import up_to_date


class Recognizer(Localizer):
    """A localizer on a database of any release, given open or by its path."""

    def __init__(
        self, database: str | PathLike[str] | Database, settings: Settings | None = None
    ) -> None:
        opened = database if isinstance(database, Database) else Database(database)
        super().__init__(up_to_date(opened), settings)
