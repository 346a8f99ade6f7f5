from hypothesis import given, settings
from hypothesis import strategies as st

from huerto.learner.packing import pack
from huerto.types import Example

PATHS = st.lists(st.lists(st.integers(0, 1), min_size=2, max_size=24).map(tuple), min_size=1, max_size=10)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(PATHS, st.integers(1, 30))
def test_each_token_is_run_once_after_its_descendants_with_its_ancestors_in_the_pool(paths, size):
    examples = [Example(str(n), ids, (), (), (), (), ()) for n, ids in enumerate(paths)]
    pool, done, covered = {}, [], []

    def run(branch):
        prefixes = [branch.ids[: n + 1] for n in range(len(branch.slots))]
        pool.update(zip(branch.slots[branch.start :], prefixes[branch.start :], strict=True))
        assert [pool[slot] for slot in branch.slots] == prefixes
        return prefixes[branch.start :]

    for batch in pack(examples, size):
        for branch in batch.ancestors:
            assert len(run(branch)) <= size
        rows = [prefix for branch in batch.branches for prefix in run(branch)]
        assert 0 < len(rows) <= size
        assert not any(row[: len(earlier)] == earlier for row in rows for earlier in done)
        assert batch.has_descendants == any(earlier[: len(row)] == row for row in rows for earlier in done)
        done += rows
        for stretch in batch.stretches:
            for index, row in enumerate(stretch.rows, stretch.start):
                assert rows[row] == stretch.example.ids[: index + 1]
                covered.append((stretch.example.episode, index))
    assert sorted(done) == sorted({ids[:stop] for ids in paths for stop in range(1, len(ids))})
    assert sorted(covered) == sorted((e.episode, n) for e in examples for n in range(len(e.ids) - 1))
    assert max(pool) < size + max(map(len, paths))
