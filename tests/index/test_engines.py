"""The suite that every engine passes, in each of its forms."""

import io

import numpy as np
import pytest
from sqlalchemy import create_engine, inspect

from index import faiss_index, pairs, pgvector, sieve
from index.base import IdSet
from index.errors import Gone
from index.faiss_index import FaissIndex
from index.files import read_index, write_index
from index.pgvector import PgvectorIndex

DIMENSION = 64


def unit_vectors(count, seed):
    """Clustered, and exact at half precision, so that the engine and brute force see the same."""
    random = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(size=(40, DIMENSION))
    vectors = centres[random.integers(40, size=count)] + 0.8 * random.normal(
        size=(count, DIMENSION)
    )
    return (
        (vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
        .astype(np.float16)
        .astype(np.float32)
    )


VECTORS, QUERIES = unit_vectors(6000, 1), unit_vectors(20, 2)
IDS = 3 * np.arange(6000) + 1


def reopened(index, path):
    with path.open("wb") as file:
        write_index(file, index.freeze(), {"at": 7}, {"more": np.arange(3)})
    copy, stamp, extras = read_index(path)
    assert (stamp, extras["more"].tolist()) == ({"at": 7}, [0, 1, 2])
    return copy


IN_MEMORY = ["exact", "sieved", "sieved, from a file"]


@pytest.fixture
def empty_table(pgvector_url):
    engine = create_engine(pgvector_url)
    pgvector.install(engine)
    index = PgvectorIndex(engine, "vectors", DIMENSION)
    index.clear()
    yield index
    engine.dispose()


@pytest.fixture(params=[*IN_MEMORY, "pgvector", "pgvector, with a graph"])
def index(request, monkeypatch, tmp_path):
    if request.param not in IN_MEMORY:
        monkeypatch.setattr(pgvector, "FEW_ROWS", 100)
        monkeypatch.setattr(pgvector, "WALKED", 200)  # or so small a table is scanned instead
        monkeypatch.setattr(pgvector, "WALKED_WITH_FILTER", 200)
        monkeypatch.setattr(pgvector, "GRAPH", "m = 16, ef_construction = 32")
        monkeypatch.setattr(pgvector, "GRAPH_FROM", 5000 if "graph" in request.param else 7000)
        index = request.getfixturevalue("empty_table")
        index.put(IDS, VECTORS)
        index.grow_graph()
        assert len(inspect(index.engine).get_indexes("vectors")) == ("graph" in request.param)
        return index
    monkeypatch.setattr(faiss_index, "FEW_ROWS", 100)
    monkeypatch.setattr(faiss_index, "CHUNK", 1000)
    index = FaissIndex(DIMENSION)
    index.put(IDS, VECTORS)
    assert not index.is_outgrown
    if request.param != "exact":
        monkeypatch.setattr(sieve, "MIN_ROWS", 5000)
        monkeypatch.setattr(sieve, "AFFORDABLE", 0)
        assert index.is_outgrown
        index = index.freeze().rebuilt()
        assert index.sieve is not None
        assert not index.is_outgrown
    return reopened(index, tmp_path / "index") if "file" in request.param else index


def brute_force(query, k, allowed=IDS):
    order = IDS[np.argsort(-(VECTORS @ query), kind="stable")]
    return order[np.isin(order, allowed)][:k].tolist()


@pytest.mark.parametrize(
    "allowed",
    [None, IDS[::2], IDS[::40], IDS[:7], IDS[:0]],
    ids=lambda ids: "all" if ids is None else len(ids),
)
def test_search_agrees_with_brute_force(index, allowed):
    among, found, wanted = None if allowed is None else IdSet(allowed), 0, 0
    for query in QUERIES:
        truth = brute_force(query, 20, IDS if allowed is None else allowed)
        assert index.search(query, 20, among, exact=True).ids.tolist() == truth
        hits = index.search(query, 100, among)
        assert len(hits) == min(100, len(IDS if allowed is None else allowed))
        assert np.all(np.diff(hits.scores) <= 0)
        found, wanted = found + len(set(hits.ids[:20]) & set(truth)), wanted + len(truth)
    assert found >= 0.98 * wanted


def test_a_filter_that_passes_only_distant_pictures_gets_the_best_of_them(index):
    for query in QUERIES[:5]:
        distant = np.array(brute_force(-query, 1500))
        hits = index.search(query, 100, IdSet(distant))
        assert len(set(hits.ids[:20]) & set(brute_force(query, 20, distant))) >= 19


def test_removed_ids_leave_and_their_places_are_filled(index):
    among = IdSet(IDS)
    index.search(QUERIES[0], 5, among)
    best = brute_force(QUERIES[0], 905)
    index.remove(np.array([*best[:900], 10**7]))
    assert len(index) == 5100
    assert index.search(QUERIES[0], 5, exact=True).ids.tolist() == best[900:]
    for hits in (index.search(QUERIES[0], 50), index.search(QUERIES[0], 50, among)):
        assert len(hits) == 50
        assert not set(hits.ids) & set(best[:900])
    np.testing.assert_allclose(
        index.mean(), VECTORS[~np.isin(IDS, best[:900])].mean(axis=0), atol=1e-6
    )


def test_an_id_with_many_vectors_is_one_hit_that_names_its_best(index):
    index.put(
        np.array([1] * 5 + [2] * 30), np.vstack([QUERIES[:5], np.repeat(QUERIES[3:4], 30, axis=0)])
    )
    hits = index.search(QUERIES[3], 10)
    assert (hits.ids[:2].tolist(), hits.parts[0], len(set(hits.ids))) == ([1, 2], 3, 10)
    assert index.search(VECTORS[0], 1).ids[0] != 1
    np.testing.assert_array_equal(
        index.vectors(np.array([1, 1, 5]), np.array([4, 5, 0])),
        [QUERIES[4], 0 * QUERIES[0], 0 * QUERIES[0]],
    )


@pytest.mark.parametrize("index", IN_MEMORY, indirect=True)
def test_a_frozen_index_ignores_later_writes_and_forgets_removed_vectors(index):
    index.remove(IDS[:1])
    frozen, file = index.freeze(), io.BytesIO()
    index.put(IDS[1:2], QUERIES[:1])
    np.testing.assert_array_equal(frozen.rebuilt().vectors(IDS[1:2], np.array([0])), VECTORS[1:2])
    write_index(file, frozen, {}, {})
    assert VECTORS[1].astype(np.float16).tobytes() in file.getvalue()
    assert VECTORS[0].astype(np.float16).tobytes() not in file.getvalue()


@pytest.mark.parametrize("all_pairs_below", [100, 100_000])
def test_close_pairs_link_copies(index, monkeypatch, all_pairs_below):
    monkeypatch.setattr(pairs, "ALL_PAIRS_BELOW", all_pairs_below)
    index.put(np.array([2, 5]), VECTORS[[10, 2000]])
    assert sorted(map(sorted, index.close_pairs(0.99).tolist())) == [[2, IDS[10]], [5, IDS[2000]]]


def test_changes_to_a_table_show_together_and_a_dropped_one_says_so(empty_table):
    with empty_table.changing() as draft:
        draft.put(IDS[:5], VECTORS[:5])
        draft.set_stamp([3, 4])
        assert (len(draft), len(empty_table), empty_table.stamp()) == (5, 0, None)
    assert (len(empty_table), empty_table.stamp()) == (5, [3, 4])
    empty_table.drop()
    for ask in (empty_table.mean, lambda: empty_table.search(QUERIES[0], 5)):
        with pytest.raises(Gone):
            ask()


@pytest.mark.parametrize("engine", ["faiss", "pgvector"])
def test_an_empty_index_answers(request, tmp_path, engine):
    if engine == "faiss":
        index = reopened(FaissIndex(DIMENSION), tmp_path / "index")
    else:
        index = request.getfixturevalue("empty_table")
    assert (len(index.search(QUERIES[0], 5)), len(index.close_pairs(0.9)), index.mean().any()) == (
        0,
        0,
        False,
    )


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:90_000] + b"\x01\x02" + b[90_002:]],
)
def test_a_damaged_file_is_not_trusted(tmp_path, damage):
    index, path = FaissIndex(DIMENSION), tmp_path / "index"
    index.put(IDS, VECTORS)
    reopened(index, path)
    path.write_bytes(damage(path.read_bytes()))
    assert read_index(path) is None
