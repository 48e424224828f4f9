"""The pgvector engine: one table in PostgreSQL, which every process searches and none holds."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Column,
    Connection,
    Engine,
    Integer,
    LargeBinary,
    MetaData,
    Select,
    Table,
    Text,
    any_,
    bindparam,
    column,
    func,
    inspect,
    literal_column,
    select,
    table,
    text,
)
from sqlalchemy.exc import ProgrammingError

from index import pairs
from index.base import FEW_ROWS, Hits, Ids, IdSet, Vectors, parts_of
from index.errors import Gone

MAX_DIMENSION = 4000  # of an HNSW index on half precision
GRAPH_FROM = 10_000  # vectors; below this an exact scan is as quick
GRAPH = "m = 32, ef_construction = 256"
# A sketch lies far from every picture, so the walk meets its nearest ones late. These many rows
# are taken from it and put in order. For so many, the planner may find an exact scan cheaper.
WALKED, WALKED_WITH_FILTER = 3000, 5000
WALK = {
    "hnsw.ef_search": "1000",
    "hnsw.iterative_scan": "relaxed_order",  # it walks on until enough rows pass the filter
    "hnsw.max_scan_tuples": "200000",
    "hnsw.scan_mem_multiplier": "16",
    "jit": "off",
}
UNDEFINED_TABLE = "42P01"

TOTALS = Table(
    "vector_tables",
    MetaData(),
    Column("name", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
    Column("total", LargeBinary, nullable=False),  # the sum of its vectors, in float64
    Column("stamp", JSON),
)


@dataclass(frozen=True, eq=False)
class Selected(IdSet):
    """Ids that are too many to list, as the query that selects them."""

    query: Select[Any]


def install(engine: Engine) -> None:
    with engine.begin() as connection:
        connection.execute(select(func.pg_advisory_xact_lock(_key(TOTALS.name))))
        connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
        TOTALS.create(connection, checkfirst=True)


def table_names(engine: Engine) -> list[str]:
    with engine.begin() as connection:
        if not inspect(connection).has_table(TOTALS.name):
            return []
        return list(connection.scalars(select(TOTALS.c.name)))


@dataclass(frozen=True)
class PgvectorIndex:
    """It raises `Gone` unless its table has been made by `clear`, and not dropped since."""

    engine: Engine
    name: str  # of its table; a plain identifier
    dimension: int
    transaction: Connection | None = None

    @contextmanager
    def changing(self) -> Iterator[Self]:
        """The index for one writer at a time, whose changes show all at once or not at all."""
        with self._connect() as connection:
            connection.execute(select(func.pg_advisory_xact_lock(_key(self.name))))
            yield replace(self, transaction=connection)

    def clear(self) -> None:
        with self.changing() as index, index._connect() as connection:
            index.drop()
            connection.exec_driver_sql(
                f"CREATE TABLE {self.name} (id bigint, part integer, "
                f"vector halfvec({self.dimension}) NOT NULL, PRIMARY KEY (id, part))"
            )
            zeros = np.zeros(self.dimension, "<f8").tobytes()
            connection.execute(TOTALS.insert().values(name=self.name, count=0, total=zeros))

    def drop(self) -> None:
        with self.changing() as index, index._connect() as connection:
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {self.name}")
            connection.execute(TOTALS.delete().where(TOTALS.c.name == self.name))

    def stamp(self) -> Any:
        """Whatever was last given to `set_stamp`, or None."""
        with self._connect() as connection:
            return connection.scalar(select(TOTALS.c.stamp).where(TOTALS.c.name == self.name))

    def set_stamp(self, stamp: Any) -> None:
        self._set(stamp=stamp)

    def __len__(self) -> int:
        return self._totals()[0]

    def put(self, ids: Ids, vectors: Vectors) -> None:
        parts, halves = parts_of(ids), vectors.astype(">f2")
        header = struct.pack(">HH", self.dimension, 0)
        with self.changing() as index, index._connect() as connection:
            index.remove(ids)
            cursor: Any = connection.connection.cursor()
            with cursor, cursor.copy(f"COPY {self.name} FROM STDIN (FORMAT binary)") as copy:
                copy.set_types(["bigint", "integer", "bytea"])  # the last is a halfvec's own bytes
                for image_id, part, half in zip(ids.tolist(), parts.tolist(), halves, strict=True):
                    copy.write_row((image_id, part, header + half.tobytes()))
            index._count(halves, 1)

    def remove(self, ids: Ids) -> None:
        rows = self._table
        removal = rows.delete().where(rows.c.id == any_(_array(ids))).returning(_BYTES)
        with self.changing() as index, index._connect() as connection:
            index._count(self._unpack(connection.scalars(removal).all()), -1)

    def search(
        self, query: Vectors, k: int, among: IdSet | None = None, exact: bool = False
    ) -> Hits:
        query, rows = query.astype(np.float32), self._table
        chosen = select(rows.c.id, rows.c.part, rows.c.vector)
        if isinstance(among, Selected):
            chosen = chosen.where(rows.c.id.in_(among.query))
        elif among:
            chosen = chosen.where(rows.c.id == any_(_array(among.ids)))
            exact = exact or len(among.ids) <= FEW_ROWS
        wanted = k
        while True:
            found = self._nearest(chosen, query, wanted, exact)
            hits = Hits.best_of_each(found[0], found[1], found[2], query)
            ran_out = len(found[0]) < wanted
            if len(hits) >= k or (ran_out and exact):
                return hits[:k]
            # The walk gave up, or several vectors of one id took up some of the places.
            exact, wanted = exact or ran_out, wanted if ran_out else 3 * wanted

    def vectors(self, ids: Ids, parts: Ids) -> Vectors:
        wanted = text(
            f"SELECT place, halfvec_send(vector) FROM {self.name} JOIN "
            "unnest(:ids, :parts) WITH ORDINALITY AS wanted(id, part, place) USING (id, part)"
        ).bindparams(_array(ids, "ids"), bindparam("parts", parts.tolist(), ARRAY(Integer)))
        with self._connect() as connection:
            found = connection.execute(wanted).all()
        vectors = np.zeros((len(ids), self.dimension), np.float32)
        vectors[[place - 1 for place, _ in found]] = self._unpack([each for _, each in found])
        return vectors

    def mean(self) -> Vectors:
        count, total = self._totals()
        return np.asarray(total / max(count, 1), np.float32)

    def close_pairs(self, threshold: float) -> Ids:
        rows = self._table
        with self._connect() as connection:
            firsts = select(rows.c.id).where(rows.c.part == 0).order_by(rows.c.id)
            ids = np.fromiter(connection.scalars(firsts), np.int64)
        return pairs.close_pairs(ids, lambda some: self.vectors(some, 0 * some), threshold)

    def grow_graph(self) -> None:
        """Build the HNSW index if it is due and nobody else is at it. Nothing waits meanwhile."""
        graph = f"{self.name}_graph"
        is_whole = text("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(:graph)")
        if len(self) < GRAPH_FROM:
            return
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            if connection.scalar(is_whole, {"graph": graph}):
                return
            if not connection.scalar(select(func.pg_try_advisory_lock(_key(graph)))):
                return
            try:
                if not connection.scalar(is_whole, {"graph": graph}):
                    connection.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {graph}")
                    connection.exec_driver_sql(
                        f"CREATE INDEX CONCURRENTLY {graph} ON {self.name} "
                        f"USING hnsw (vector halfvec_ip_ops) WITH ({GRAPH})"
                    )
                    connection.exec_driver_sql(f"ANALYZE {self.name}")
            finally:
                connection.invalidate()  # ending the session frees its lock

    def _nearest(
        self, chosen: Select[Any], query: Vectors, k: int, exact: bool
    ) -> tuple[Ids, Ids, Vectors]:
        # At unit length no value leaves the range of half precision.
        aim = str((query / max(float(np.linalg.norm(query)), 1e-9)).astype(np.float16).tolist())
        distance = "vector <#> CAST(:aim AS halfvec)"
        if not exact:
            walked = WALKED if chosen.whereclause is None else WALKED_WITH_FILTER
            chosen = chosen.order_by(text(distance)).limit(max(walked, k))
        # The planner uses the graph only for an order by the bare distance.
        order, rows = text(f"({distance}) + 0, id, part"), chosen.subquery()
        nearest = select(rows.c.id, rows.c.part, _BYTES).order_by(order).limit(k)
        with self._connect() as connection:
            connection.execute(select(*(func.set_config(*each, True) for each in WALK.items())))
            found = connection.execute(nearest, {"aim": aim}).all()
        ids, parts = np.array([row[:2] for row in found], np.int64).reshape(-1, 2).T
        return ids, parts, self._unpack([packed for *_, packed in found])

    def _totals(self) -> tuple[int, np.ndarray]:
        with self._connect() as connection:
            row = connection.execute(
                select(TOTALS.c["count"], TOTALS.c.total).where(TOTALS.c.name == self.name)
            ).first()
        if row is None:
            raise Gone
        return row[0], np.frombuffer(row[1], "<f8")

    def _count(self, vectors: np.ndarray, sign: int) -> None:
        if len(vectors):
            count, total = self._totals()
            total = total + sign * vectors.sum(axis=0, dtype=np.float64)
            self._set(count=count + sign * len(vectors), total=total.astype("<f8").tobytes())

    def _set(self, **columns: Any) -> None:
        with self._connect() as connection:
            connection.execute(TOTALS.update().where(TOTALS.c.name == self.name), columns)

    def _unpack(self, packed: Any) -> Vectors:
        """A halfvec is sent as two values of header, then its own."""
        values = np.frombuffer(b"".join(packed), ">f2").reshape(-1, self.dimension + 2)
        return values[:, 2:].astype(np.float32)

    @property
    def _table(self) -> Any:
        return table(self.name, column("id"), column("part"), column("vector"))

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with nullcontext(self.transaction) if self.transaction else self.engine.begin() as each:
                yield each
        except ProgrammingError as error:
            if getattr(error.orig, "sqlstate", None) == UNDEFINED_TABLE:
                raise Gone from error
            raise


_BYTES: Any = literal_column("halfvec_send(vector)")


def _array(ids: Ids, name: str | None = None) -> Any:
    return bindparam(name, ids.tolist(), ARRAY(BigInteger))


def _key(name: str) -> int:
    return zlib.crc32(name.encode())
