import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.common.errors import InputError
from demur.train._folds import folds, holdout

LABELS = np.repeat([0, 1, 2, 3], [200, 50, 10, 1])
columns = st.lists(st.integers(0, 12), min_size=30, max_size=30).map(np.array)
varied = columns.filter(lambda column: len(set(column)) > 1)
quick = settings(max_examples=50, deadline=None, derandomize=True)


def test_a_holdout_takes_its_share_of_each_class_but_never_a_whole_class():
    held = holdout(LABELS, None, None, 0.2, seed=0)
    assert np.bincount(LABELS[held], minlength=4).tolist() == [40, 10, 2, 0]
    assert set(LABELS[~holdout(LABELS, None, None, 0.99, seed=0)]) == {0, 1, 2, 3}


def test_the_seed_decides_the_holdout():
    first, again, other = (holdout(LABELS, None, None, 0.2, seed) for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_a_tiny_holdout_is_not_empty():
    assert holdout(LABELS, None, None, 1e-4, seed=0).sum() == 1


def test_folds_are_stratified_and_validate_each_row_once():
    found = folds(LABELS, None, None, 5, seed=0)
    assert sorted(np.concatenate([fold.valid for fold in found])) == list(range(len(LABELS)))
    assert all(np.bincount(LABELS[fold.valid])[:3].tolist() == [40, 10, 2] for fold in found)


@quick
@given(groups=varied, fraction=st.floats(0.01, 0.99))
def test_no_group_is_on_both_sides(groups, fraction):
    labels = np.zeros(30, dtype=np.int64)
    held = holdout(labels, groups, None, fraction, seed=0)
    sides = [(fold.train, fold.valid) for fold in folds(labels, groups, None, 5, seed=0)]
    for train, valid in [(~held, held), *sides]:
        assert len(groups[train]) and len(groups[valid])
        assert not set(groups[train]) & set(groups[valid])


@quick
@given(labels=columns, times=varied, fraction=st.floats(0.01, 0.99))
def test_validation_rows_are_strictly_later(labels, times, fraction):
    held = holdout(labels, None, times, fraction, seed=0)
    assert times[~held].max() < times[held].min()
    for fold in folds(labels, None, times, 5, seed=0):
        assert times[fold.train].max() < times[fold.valid].min()


def test_one_group_or_one_time_cannot_be_split():
    same = np.zeros_like(LABELS)
    with pytest.raises(InputError, match="2 groups"):
        folds(LABELS, same, None, 5, seed=0)
    with pytest.raises(InputError, match="2 different times"):
        folds(LABELS, None, same, 5, seed=0)


def test_groups_that_are_the_classes_cannot_be_held_out():
    with pytest.raises(InputError, match="every class"):
        holdout(LABELS, LABELS, None, 0.2, seed=0)


def test_a_holdout_takes_large_groups_as_often_as_small_ones():
    sizes = np.tile([1, 10], 100)
    groups = np.arange(200).repeat(sizes)
    held = np.unique(groups[holdout(groups % 3, groups, None, 0.3, seed=0)])
    assert np.bincount(sizes[held])[[1, 10]].tolist() == [30, 30]
