from contextlib import closing
from uuid import uuid4

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_holotomo.events.identities import Rows
from napari_holotomo.events.labels import Label, Labels
from napari_holotomo.events.tasks.catalogue import Catalogue
from napari_holotomo.io.store.database import Store
from tests.properties.seeded import seeded

COUNT = 5
step = st.tuples(
    st.lists(st.integers(0, COUNT - 1), min_size=1, max_size=4), st.sampled_from(Label)
)
actions = st.lists(
    st.tuples(st.integers(0, 1), step | st.sampled_from(["undo", "redo"])), max_size=14
)


@seeded(20)
@given(actions=actions)
def test_two_windows_see_the_latest_step_that_is_not_undone(folder, actions):
    """Each undoes and redoes only its own steps. A third that opens afterwards sees the same."""
    key = uuid4().hex
    (folder / key).mkdir()
    path = folder / key / "a.rtdc"
    with closing(Store(path, key)) as first, closing(Store(path, key)) as second:
        windows = [Labels(Catalogue(COUNT, store, Rows()), "task") for store in (first, second)]
        steps, done, undone = [], ([], []), ([], [])
        expected = np.full(COUNT, Label.NONE)
        for who, action in actions:
            if action in ("undo", "redo"):
                source, target = (done, undone) if action == "undo" else (undone, done)
                assert (getattr(windows[who], action)() is None) == (not source[who])
                if source[who]:
                    target[who].append(source[who].pop())
            else:
                windows[who].set(*action)
                done[who].append(len(steps))
                undone[who].clear()
                steps.append(action)
            expected[:] = Label.NONE
            for number in sorted(done[0] + done[1]):
                expected[steps[number][0]] = steps[number][1]
            assert all(np.array_equal(window.codes, expected) for window in windows)
    with closing(Store(path, key)) as third:
        assert np.array_equal(Labels(Catalogue(COUNT, third, Rows()), "task").codes, expected)
