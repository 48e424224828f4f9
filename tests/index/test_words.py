from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from index import words
from index.base import IdSet
from index.words import CODE, WordIndex

ROWS = 300


def codes_of(seed, count=ROWS):
    return np.random.default_rng(seed).integers(256, size=(count, CODE.itemsize), dtype=np.uint8)


def edited(codes, turn=20, growth=-16):
    """A part of a picture, turned, rescaled and a little damaged."""
    part = codes[:40].copy()
    rows = part.view(CODE)[:, 0]
    rows["signature"] ^= np.uint64(0b1011)
    rows["angle"] += np.asarray(turn).astype(np.uint8)
    rows["size"] += np.asarray(growth).astype(np.uint8)
    return part


def put(index, id_, codes):
    index.put(np.full(len(codes), id_), codes)


def found(index, seed, k=5, among=None):
    return index.search(edited(codes_of(seed)), k, among).tolist()


@pytest.fixture
def index():
    filled = WordIndex()
    filled.put(np.repeat(np.arange(20), ROWS), np.vstack([codes_of(id_) for id_ in range(20)]))
    return filled


def test_a_part_finds_its_picture(index):
    assert len(index) == 20 * ROWS
    assert [found(index, id_) for id_ in range(20)] == [[id_] for id_ in range(20)]
    assert found(index, 99) == []


def test_empty_indexes_and_queries():
    index = WordIndex()
    index.put(np.empty(0, np.int64), codes_of(0, 0))
    assert found(index, 0) == []
    assert len(WordIndex.from_arrays(index.arrays())) == 0
    put(index, 1, codes_of(1))
    assert index.search(codes_of(0, 0), 5).tolist() == []


def test_features_that_agree_on_a_pose_beat_more_that_do_not(index):
    scattered = np.random.default_rng(0).integers(256, size=(2, 40))
    put(index, 100, edited(codes_of(50), *scattered))
    put(index, 101, codes_of(50)[:15])
    assert found(index, 50) == [101, 100]


def test_a_caption_that_many_share_does_not_crowd_out_the_picture(index):
    caption = codes_of(60, 200)
    for id_ in range(100, 150):
        put(index, id_, caption)
    assert index.search(np.vstack([caption, edited(codes_of(7))]), 3)[0] == 7


def test_equal_scores_go_by_id_and_k_is_a_limit(index):
    for id_ in (2**40, 30, 25):
        put(index, id_, codes_of(3))
    assert found(index, 3) == [3, 25, 30, 2**40]
    assert found(index, 3, k=2) == [3, 25]


def test_a_filter_applies_before_k(index):
    put(index, 30, codes_of(3))
    assert found(index, 3, 1, IdSet(np.array([4, 30]))) == [30]
    assert found(index, 3, 1, IdSet(np.empty(0, np.int64))) == []


def test_a_put_replaces_and_a_removal_forgets(index):
    put(index, 3, codes_of(77, 100))
    index.remove(np.array([4, 4, 999]))
    assert (found(index, 3), found(index, 77), found(index, 4)) == ([], [3], [])
    assert len(index) == 18 * ROWS + 100


def test_the_rest_survive_a_sweep(index):
    index.remove(np.arange(15))
    put(index, 2, codes_of(2))
    assert [found(index, id_) for id_ in (1, 2, 15, 19)] == [[], [2], [15], [19]]


def test_a_saved_copy_lacks_removed_codes_and_can_be_written_to(index):
    index.remove(np.array([5]))
    arrays = index.arrays()
    assert not np.isin(codes_of(5).view(CODE)["signature"], arrays["signatures"]).any()
    copy = WordIndex.from_arrays(arrays)
    assert len(copy) == len(index)
    assert all(found(copy, id_) == found(index, id_) for id_ in range(20))
    put(copy, 6, codes_of(88))
    assert (found(copy, 6), found(copy, 88), found(index, 6)) == ([], [6], [6])


def test_the_commonest_words_are_left_out_past_the_budget(index, monkeypatch):
    common = np.repeat(codes_of(70, 1), 1000, axis=0)
    put(index, 70, common)
    monkeypatch.setattr(words, "MAX_COMPARISONS", 500)
    assert index.search(np.vstack([common[:1], edited(codes_of(7))]), 5).tolist() == [7]


def test_searches_and_copies_go_on_during_writes(index):
    def write():
        for seed in range(100, 160):
            put(index, 100 + seed % 3, codes_of(seed))

    with ThreadPoolExecutor(2) as pool:
        writing, copying = pool.submit(write), pool.submit(index.arrays)
        assert all(found(index, 7) == [7] for _ in range(30))
        writing.result()
        arrays = copying.result()
    assert np.bincount(arrays["slots"]).tolist() == [ROWS] * len(arrays["ids"])


def test_malformed_codes_are_refused(index):
    with pytest.raises(ValueError, match="12 bytes"):
        index.search(np.zeros((3, 8), np.uint8), 5)
    with pytest.raises(ValueError, match="2 ids for 3 codes"):
        index.put(np.array([1, 1]), codes_of(0, 3))
