"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "collections",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", Name, nullable=False),
        sa.Column("folder", sa.LargeBinary(), nullable=True),
        sa.Column("generation_id", Id, nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("scanned", sa.Boolean(), nullable=False),
        sa.Column("folder_problem", sa.Text(), nullable=True),
        sa.Column("skipped", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_collections"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_collections_name", "collections", ["name"], unique=True)
    op.create_table(
        "descriptions",
        sa.Column("id", Id, nullable=False),
        sa.Column("hash", sa.String(length=64), nullable=False),
        sa.Column("page", sa.Integer(), nullable=False),
        sa.Column("fingerprint", sa.String(length=64), nullable=False),
        sa.Column("width", sa.Integer(), nullable=True),
        sa.Column("height", sa.Integer(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("retry", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_descriptions"),
    )
    op.create_index(
        "ix_descriptions_hash_page_fingerprint",
        "descriptions",
        ["hash", "page", "fingerprint"],
        unique=True,
    )
    op.create_index("ix_descriptions_retry", "descriptions", ["retry"], unique=False)
    op.create_table(
        "channels",
        sa.Column("description_id", Id, nullable=False),
        sa.Column("name", sa.String(length=32), nullable=False),
        sa.Column("dtype", sa.String(length=8), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("vectors", sa.LargeBinary(), nullable=False),
        sa.Column("boxes", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["description_id"],
            ["descriptions.id"],
            name="fk_channels_description_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("description_id", "name", name="pk_channels"),
    )
    op.create_table(
        "generations",
        sa.Column("id", Id, nullable=False),
        sa.Column("collection_id", Id, nullable=False),
        sa.Column("backbone", sa.Text(), nullable=False),
        sa.Column("version", sa.String(length=64), nullable=False),
        sa.Column("regions", sa.Boolean(), nullable=False),
        sa.Column("fingerprint", sa.String(length=64), nullable=False),
        sa.Column("fit", sa.String(length=64), nullable=False),
        sa.Column("fitted_on", sa.BigInteger(), nullable=False),
        sa.Column("fit_arrays", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["collection_id"],
            ["collections.id"],
            name="fk_generations_collection_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="pk_generations"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "images",
        sa.Column("id", Id, nullable=False),
        sa.Column("collection_id", Id, nullable=False),
        sa.Column("name", Name, nullable=False),
        sa.Column("page", sa.Integer(), nullable=False),
        sa.Column("pages", sa.Integer(), nullable=True),
        sa.Column("first_id", Id, nullable=True),
        sa.Column("uploaded", sa.Boolean(), nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=True),
        sa.Column("signature", sa.Text(), nullable=True),
        sa.Column("hash", sa.String(length=64), nullable=True),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=True),
        sa.Column("height", sa.Integer(), nullable=True),
        sa.Column("status", sa.String(length=16), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("external_id", Name, nullable=True),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("metadata", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["collection_id"],
            ["collections.id"],
            name="fk_images_collection_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="pk_images"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_images_collection_id_external_id",
        "images",
        ["collection_id", "external_id"],
        unique=True,
    )
    op.create_index(
        "ix_images_collection_id_name", "images", ["collection_id", "name"], unique=False
    )
    op.create_index(
        "ix_images_collection_id_path_page",
        "images",
        ["collection_id", "path", "page"],
        unique=True,
    )
    op.create_index(
        "ix_images_collection_id_status_id",
        "images",
        ["collection_id", "status", "id"],
        unique=False,
    )
    op.create_index("ix_images_first_id", "images", ["first_id"], unique=False)
    op.create_index("ix_images_hash", "images", ["hash"], unique=False)
    op.create_table(
        "claimants",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("lease_until", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_claimants"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", Id, nullable=False),
        sa.Column("collection_id", Id, nullable=True),
        sa.Column("kind", sa.String(length=16), nullable=False),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("generation_id", Id, nullable=True),
        sa.Column("state", sa.String(length=16), nullable=False),
        sa.Column("done", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("seconds_left", sa.Float(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("created", sa.Float(), nullable=False),
        sa.Column("finished", sa.Float(), nullable=True),
        sa.ForeignKeyConstraint(
            ["collection_id"], ["collections.id"], name="fk_jobs_collection_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["owner"], ["claimants.name"], name="fk_jobs_owner", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_state", "jobs", ["state"], unique=False)
    op.create_table(
        "shares",
        sa.Column("job_id", Id, nullable=False),
        sa.Column("first_id", sa.BigInteger(), nullable=False),
        sa.Column("last_id", sa.BigInteger(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_shares_job_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["owner"], ["claimants.name"], name="fk_shares_owner", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("job_id", "first_id", name="pk_shares"),
    )
    op.create_index("ix_shares_job_id_owner_first_id", "shares", ["job_id", "owner", "first_id"])
    op.create_table(
        "other_files",
        sa.Column("collection_id", Id, nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["collection_id"],
            ["collections.id"],
            name="fk_other_files_collection_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("collection_id", "path", name="pk_other_files"),
    )
    op.create_table(
        "revisions",
        sa.Column("collection_id", Id, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("nonce", sa.BigInteger(), nullable=False),
        sa.Column("image_ids", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["collection_id"],
            ["collections.id"],
            name="fk_revisions_collection_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("collection_id", "number", name="pk_revisions"),
    )
    op.create_table(
        "facets",
        sa.Column("image_id", Id, nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["image_id"], ["images.id"], name="fk_facets_image_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("image_id", "digest", name="pk_facets"),
    )
    op.create_index("ix_facets_digest_image_id", "facets", ["digest", "image_id"], unique=False)
