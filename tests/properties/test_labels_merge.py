from contextlib import ExitStack, closing, contextmanager, suppress
from uuid import uuid4

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_holotomo.events.identities import Rows
from napari_holotomo.events.labels import DISPUTED, NONE, Labels
from napari_holotomo.events.tasks.catalogue import Catalogue
from napari_holotomo.io.store import database, places
from napari_holotomo.io.store.schema import transaction
from tests.properties.seeded import seeded

COUNT, NAMES, PEOPLE = 4, ["a", "b", "c"], "AB"
rows = st.lists(st.integers(0, COUNT - 1), min_size=1, max_size=3)
answer = st.tuples(st.just("answer"), rows, st.sampled_from(NAMES))
label = st.tuples(st.sampled_from(["settle", "fill"]), rows, st.sampled_from(NAMES))
other = st.tuples(st.sampled_from(["merge", "undo", "add", "delete", "rename"]))
kills = st.sampled_from([None, None, "before the commit", "after the commit"])


class Killed(BaseException):
    pass


class Computer:
    def __init__(self, folder, person):
        self.path, self.person = folder / person / "a.rtdc", person
        self.path.parent.mkdir(parents=True)
        self.open()
        self.labels.start(NAMES)

    def open(self):
        self.store = database.Store(self.path, "same events")
        self.catalogue = Catalogue(COUNT, self.store, Rows())
        self.labels, self.own = (Labels(self.catalogue, "t", by) for by in (None, self.person))
        self.labels.user = self.own.user = self.person

    def close(self):
        self.store.close()

    def do(self, other, what, rows=None, name=None):
        new = uuid4().hex
        {
            "answer": lambda: self.own.set(rows, name),
            "settle": lambda: self.labels.set(rows, name),
            "fill": lambda: self.labels.set(rows, name, filled=True),
            "merge": lambda: self.store.merge_file(other.store.path),
            "undo": self.labels.undo,
            "add": lambda: self.labels.add_class(new),
            "delete": lambda: [self.labels.delete_class(n) for n in self.labels.classes[3:4]],
            "rename": lambda: self.labels.rename(new),
        }[what]()

    def ids(self):
        return {entry.id for entry in self.store.entries()[0]}

    def state(self):
        answers = [Labels(self.catalogue, "t", by).indices.tolist() for by in (None, *PEOPLE)]
        return answers, self.labels.filled.tolist(), self.labels.legend, self.labels.task


@contextmanager
def computers(folder):
    """Each is by itself, so neither finds the other's store in the index."""
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setattr(places, "indexed", lambda key: [])
        folder = folder / uuid4().hex
        yield [stack.enter_context(closing(Computer(folder, person))) for person in PEOPLE]


def do_or_die(computer, other, action, kill):
    """A kill is simulated: the write stops there, and the store is opened anew."""

    @contextmanager
    def dying(connection, path):
        with transaction(connection, path):
            yield
            if kill == "before the commit":
                raise Killed
        raise Killed

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        if kill:
            patch.setattr(database, "transaction", dying)
        computer.do(other, *action)
    if kill:
        computer.close()
        computer.open()


@seeded(25)
@given(
    actions=st.lists(st.tuples(st.integers(0, 1), answer | label | other, kills), max_size=12),
    first=st.integers(0, 1),
)
def test_stores_merge_in_any_order_with_kills_and_lose_nothing(folder, actions, first):
    with computers(folder) as both:
        stored, answers = both[0].ids() | both[1].ids(), np.full((2, COUNT), NONE)
        for who, action, kill in actions:
            do_or_die(both[who], both[1 - who], action, kill)
            stored |= both[who].ids()
            if action[0] == "answer" and kill != "before the commit":
                answers[who, action[1]] = NAMES.index(action[2])
            elif action[0] == "settle":  # it may or may not count as this person's own answer
                answers[who, action[1]] = NONE
        both[first].do(both[1 - first], "merge")
        both[1 - first].do(both[first], "merge")
        state = both[0].state()
        assert both[1].state() == state
        both[0].close()
        both[0].open()
        assert both[0].state() == state and both[0].ids() == both[1].ids() == stored
        assert np.array_equal(np.array(state[0][1:])[answers >= 0], answers[answers >= 0])


def test_nobody_settles_or_deletes_what_they_have_not_seen(folder):
    with computers(folder) as (a, b):
        b.own.set([0, 1], ["b", "c"])
        a.labels.set([0, 2], ["a", "c"])
        a.labels.delete_class("c")
        a.do(b, "merge")
        assert a.labels.classes == NAMES
        assert a.labels.indices.tolist() == [DISPUTED, 2, NONE, NONE]
