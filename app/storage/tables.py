"""The schema. A change here needs a revision in `migrations/versions`."""

from enum import StrEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)


class Status(StrEnum):
    PENDING = "pending"  # not yet described by the live generation's backbone
    READY = "ready"
    FAILED = "failed"
    MISSING = "missing"  # its file has gone
    EXCLUDED = "excluded"  # deleted by the user, though its file stays in the folder


PRESENT = (Status.PENDING, Status.READY, Status.FAILED)

Id = BigInteger().with_variant(Integer, "sqlite")
Name = Text().with_variant(Text(collation="C"), "postgresql")  # ordered by bytes everywhere

schema = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def _owner(name: str, primary_key: bool = False) -> Column[int]:
    key = ForeignKey(f"{name}s.id", ondelete="CASCADE")
    return Column(f"{name}_id", Id, key, nullable=False, primary_key=primary_key)


def _holder() -> Column[str]:
    return Column("owner", Text, ForeignKey("claimants.name", ondelete="SET NULL"))


collections = Table(
    "collections",
    schema,
    Column("id", Id, primary_key=True),
    Column("name", Name, nullable=False, index=True, unique=True),
    Column("folder", LargeBinary),
    Column("generation_id", Id),  # the live one
    Column("revision", BigInteger, nullable=False),
    Column("scanned", Boolean, nullable=False),  # whether the folder has ever been listed in full
    Column("folder_problem", Text),
    Column("skipped", JSON, nullable=False),  # counts of the folder's other files, by type
    sqlite_autoincrement=True,
)

generations = Table(
    "generations",
    schema,
    Column("id", Id, primary_key=True),
    _owner("collection"),
    Column("backbone", Text, nullable=False),
    Column("version", String(64), nullable=False),  # of a trained backbone, and otherwise empty
    Column("regions", Boolean, nullable=False),
    Column("fingerprint", String(64), nullable=False),
    Column("fit", String(64), nullable=False, default=""),  # the digest of `fit_arrays`
    Column("fitted_on", BigInteger, nullable=False, default=0),  # how many images there were
    Column("fit_arrays", LargeBinary),  # safetensors
    sqlite_autoincrement=True,
)

revisions = Table(
    "revisions",
    schema,
    _owner("collection", primary_key=True),
    Column("number", BigInteger, primary_key=True),
    # Random, so that the same number in another database, or after a restore, is told apart.
    Column("nonce", BigInteger, nullable=False),
    Column("image_ids", LargeBinary, nullable=False),  # little-endian int64
)

images = Table(
    "images",
    schema,
    Column("id", Id, primary_key=True),
    _owner("collection"),
    Column("name", Name, nullable=False),
    Column("page", Integer, nullable=False, default=0),  # 0 in a file that holds one picture
    Column("pages", Integer),  # in its file, or 0; null until they have been counted
    Column("first_id", Id, index=True),  # of the image that its file began as, if that is another
    Column("uploaded", Boolean, nullable=False),
    Column("path", LargeBinary),  # within the folder; null once another image has taken it
    Column("signature", Text),  # of the file when it was last read: size and times
    Column("hash", String(64), index=True),  # SHA-256; null until the file has been read
    Column("size", BigInteger, nullable=False),
    Column("width", Integer),
    Column("height", Integer),
    Column("status", String(16), nullable=False),
    Column("error", Text),
    Column("external_id", Name),
    Column("tags", JSON, nullable=False, default=[]),
    Column("metadata", JSON, nullable=False, default={}),
    Index(None, "collection_id", "status", "id"),
    Index(None, "collection_id", "name"),
    Index(None, "collection_id", "path", "page", unique=True),
    Index(None, "collection_id", "external_id", unique=True),
    sqlite_autoincrement=True,
)

# An image's tags and metadata values again, in a form that filters can look up.
facets = Table(
    "facets",
    schema,
    _owner("image", primary_key=True),
    Column("digest", BigInteger, primary_key=True),
    Index(None, "digest", "image_id"),
)

# Files of a folder that are not pictures, so that a scan need not open them again.
other_files = Table(
    "other_files",
    schema,
    _owner("collection", primary_key=True),
    Column("path", LargeBinary, primary_key=True),
    Column("signature", Text, nullable=False),
)

descriptions = Table(
    "descriptions",
    schema,
    Column("id", Id, primary_key=True),
    Column("hash", String(64), nullable=False),
    Column("page", Integer, nullable=False, default=0),
    Column("fingerprint", String(64), nullable=False),
    Column("width", Integer),
    Column("height", Integer),
    Column("error", Text),  # why there are no channels
    Column("retry", Boolean, nullable=False, index=True),  # other settings might avoid the error
    Index(None, "hash", "page", "fingerprint", unique=True),
)

channels = Table(
    "channels",
    schema,
    _owner("description", primary_key=True),
    Column("name", String(32), primary_key=True),
    Column("dtype", String(8), nullable=False),  # as NumPy spells it, such as <f2
    Column("width", Integer, nullable=False),
    Column("vectors", LargeBinary, nullable=False),
    Column("boxes", LargeBinary),  # little-endian float32, four a vector
)

# The processes that hold jobs. Deleting one sets free all that it held.
claimants = Table(
    "claimants",
    schema,
    Column("name", Text, primary_key=True),
    Column("lease_until", Float, nullable=False),
)

jobs = Table(
    "jobs",
    schema,
    Column("id", Id, primary_key=True),
    Column("collection_id", Id, ForeignKey("collections.id", ondelete="CASCADE")),  # if it has one
    Column("kind", String(16), nullable=False),
    Column("parameters", JSON, nullable=False, default={}),
    Column("result", JSON),
    Column("generation_id", Id),  # the one that a re-index builds
    Column("state", String(16), nullable=False, index=True),
    Column("done", BigInteger, nullable=False, default=0),
    Column("total", BigInteger, nullable=False, default=0),
    Column("seconds_left", Float),
    Column("error", Text),
    _holder(),  # its leader
    Column("created", Float, nullable=False),  # this and the other times are Unix seconds
    Column("finished", Float),
    sqlite_autoincrement=True,
)

shares = Table(
    "shares",
    schema,
    _owner("job", primary_key=True),
    Column("first_id", BigInteger, primary_key=True),  # of images; both ends are included
    Column("last_id", BigInteger, nullable=False),
    _holder(),
    Index(None, "job_id", "owner", "first_id"),
)
