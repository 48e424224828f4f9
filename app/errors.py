"""Refusals whose message is written for the user. Each knows its HTTP status."""

import errno
import sqlite3
from collections.abc import Sequence
from typing import Any

from index.errors import Gone
from models.errors import ModelError, PictureError, QueryError


class Refusal(Exception):
    status = 422


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Unavailable(Refusal):
    status = 503


class Overtaken(Unavailable):
    """A write changed what a search was in the midst of reading, so it must start again."""

    def __init__(self) -> None:
        super().__init__("The collection is changing too quickly to search. Try again.")


class DatabaseAway(Unavailable):
    """It will pass, and the work can simply be tried again."""


class DiskFull(Refusal):
    status = 507


def as_refusal(error: BaseException) -> Refusal | None:
    """What to tell the user about an error, or None if it is a fault in Inkseek."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, PictureError | QueryError):
        return Refusal(str(error))
    if isinstance(error, Gone):
        return Overtaken()
    if isinstance(error, ModelError):
        return Unavailable(str(error))
    cause = getattr(error, "orig", error)  # SQLAlchemy wraps the driver's error
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return DiskFull("The disk is full. Free some space, and the work will resume.")
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return DiskFull("The disk is full or failing. Free some space, and the work will resume.")
    if code == sqlite3.SQLITE_BUSY:
        return DatabaseAway("Another process is holding the database. Try again.")
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return Unavailable("The database is damaged. Restore it from a backup.")
    return _from_postgres(cause) if type(cause).__module__.startswith("psycopg") else None


def _from_postgres(error: Any) -> Refusal | None:
    import psycopg

    cause = str(error).strip().partition("\n")[0]
    if isinstance(error, psycopg.errors.DiskFull):
        return DiskFull("PostgreSQL's disk is full. Free some space, and the work will resume.")
    if isinstance(error, psycopg.errors.ProgramLimitExceeded):
        return Refusal(f"PostgreSQL cannot store this ({cause}).")
    passing = (
        psycopg.OperationalError,  # deadlocks among them
        psycopg.errors.ReadOnlySqlTransaction,  # a standby, in the midst of a failover
        psycopg.errors.IdleInTransactionSessionTimeout,
    )
    if isinstance(error, passing):
        return DatabaseAway(f"PostgreSQL is not answering: {cause}.")
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return Unavailable(f"PostgreSQL refused: {cause}.")
    if isinstance(error, psycopg.DataError) and "NUL" in cause:
        return Refusal("Text cannot hold a NUL character.")
    return None


def explain(errors: Sequence[Any]) -> str:
    """Pydantic's errors as one line that names each field, and repeats no input."""
    parts = []
    for error in errors:
        place = ".".join(
            str(step) for step in error["loc"] if step not in ("body", "query", "path")
        )
        parts.append(f"{place}: {error['msg']}" if place else error["msg"])
    return "; ".join(parts[:5]) + "."
