"""Which database a data folder belongs to. Two must never share one, or each would sweep the
other's uploads.
"""

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from app.errors import Refusal
from app.settings import Settings
from app.storage.database import Database
from app.storage.files import DataFolder
from app.storage.postgres import Postgres
from app.storage.sqlite import Sqlite

MARK = "This folder's database is on PostgreSQL, at INKSEEK_DATABASE_URL.\n"


def open_database(settings: Settings, data: DataFolder) -> Database:
    database: Database
    if settings.database_url:
        if data.database.exists():
            raise Refusal(
                f"{data.root} has an SQLite database. Bring it along with `inkseek "
                "move-to-postgres`, or set INKSEEK_DATA to another folder."
            )
        database = postgres_of(settings)
    elif data.on_postgres.exists() and not data.database.exists():
        raise Refusal(f"The database of {data.root} is on PostgreSQL. Set INKSEEK_DATABASE_URL.")
    elif settings.engine == "pgvector":
        raise Refusal("INKSEEK_ENGINE=pgvector needs PostgreSQL, in INKSEEK_DATABASE_URL.")
    else:
        database = Sqlite(data.database, data.locks)
    database.migrate()
    if settings.database_url and not data.on_postgres.exists():
        data.on_postgres.write_text(MARK)
    return database


def postgres_of(settings: Settings) -> Postgres:
    try:
        url = make_url(settings.database_url.get_secret_value() if settings.database_url else "")
    except (ArgumentError, ValueError):
        url = None  # the library's message may repeat the password
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise Refusal("Set INKSEEK_DATABASE_URL to postgresql://USER:PASSWORD@HOST/DATABASE.")
    return Postgres(url)
