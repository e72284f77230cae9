"""The page of like cells that the gallery shows, and the user's answer to it so far."""

from typing import TYPE_CHECKING

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.labels import NONE
from napari_holotomo.gui.events.queue import CustomOrder
from napari_holotomo.gui.shell.workspace import Workspace

if TYPE_CHECKING:
    from napari_holotomo.classify.groups.groups import Groups, Page

TITLE, ORDER = "Groups", "A group of like cells"


class GroupsState:
    """`name` is the class for the `page`, and `strays` has each stray's own class, or None.

    The page is None while the next one is being chosen, and when `is_finished`.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self.proposing = workspace.jobs.new()
        self.filling = workspace.jobs.new("Labels are still being filled in.")
        self.page: Page | None = None
        self.name: str | None = None
        self.strays: dict[int, str | None] = {}
        self.message, self.is_finished = "", False
        self._workspace, self._labelling = workspace, workspace.labelling
        self._events, self._queue = workspace.events, workspace.queue
        self._groups: Groups | None = None
        self._order: CustomOrder | None = None
        self._subject: object = None  # what the groups were made for
        self._size, self._was_active = 0, False
        workspace.jobs.add_unsaved_check(self._unsaved_work)
        workspace.events.population_changed.connect(self._forget)
        for signal in (workspace.front_changed, self._labelling.changed, self._queue.moved):
            signal.connect(self._follow)
        self._follow()

    @property
    def is_active(self) -> bool:
        return self._workspace.front == TITLE

    def obstacle(self) -> str:
        """Why no group can be proposed."""
        if self._events.current is None:
            return "Open a measurement first."
        if self._events.channel is None:
            return "This file has no images to look at."
        if self._labelling.opinion is not None:
            return "Finish the second opinion first, in the Label dock."
        if self._labelling.failure:
            return f"Labelling has stopped. {self._labelling.failure}"
        if self._labelling.indices is None:
            return "Type the classes that you expect, with commas between. You can add more later."
        return ""

    def mark_of(self, event: int) -> int | None:
        """A stray's class index, which is NONE if it has no class. None for any other cell."""
        if event not in self.strays:
            return None
        name, names = self.strays[event], self._labelling.classes
        return names.index(name) if name is not None and name in names else NONE

    def strike(self, event: int) -> None:
        """Strike out a cell of the page, or take it back into the group."""
        if self.page is not None and event in self.page.rows:
            if event in self.strays:
                del self.strays[event]
            else:
                self.strays[event] = None
            self._say("")

    def choose(self, name: str) -> None:
        """Name the strays that have no class yet. If there are none, name the group."""
        if self.page is None:
            return
        unnamed = [event for event, given in self.strays.items() if given is None]
        if unnamed and self.name is not None:
            self.strays |= dict.fromkeys(unnamed, name)
        else:
            self.name = name
        self.strays = {event: given for event, given in self.strays.items() if given != self.name}
        self._say("")

    def confirm(self) -> None:
        page, pictures = self.page, self._workspace.pictures
        if page is None or self._groups is None:
            return
        if self.name is None:
            self._say("Not labelled. Press the key of the group's class first.")
            return
        rows = page.rows.tolist()
        bare = [event for event in rows if pictures.crops.get(event, True) is None]
        if not {*pictures.drawn_crops(), *bare}.issuperset(rows):
            self._say("Not labelled. The whole page was not on screen yet.")
            return
        strays = self.strays | dict.fromkeys(bare)
        try:
            filled = self._groups.accept(page, self.name, strays)
        except HolotomoError as error:
            self._say(f"NOT SAVED. {error}")
            return
        more = f", and {filled:,} more filled in" if filled else ""
        self._go_on(f"Saved {len(rows) - len(strays)} {self.name}{more}.")

    def skip(self) -> None:
        if self.page is not None and self._groups is not None:
            self._groups.skip(self.page)
            self._go_on("Skipped. Those cells stay unlabelled.")

    def turn(self, how: str) -> None:
        """With `how` as "undo" or "redo"."""
        if self.obstacle() or self.filling.doing:
            return
        try:
            rows = getattr(self._labelling.labels, how)()
        except HolotomoError as error:
            self._say(f"NOT SAVED. {error}")
            return
        if rows is None:
            self._say(f"There is nothing to {how}.")
        else:
            what = f"{len(rows):,} labels" if len(rows) else "a change to the task or its classes"
            self._go_on(f"{how.capitalize()}ne: {what}.")

    def fill_rest(self) -> None:
        groups = self._groups

        def done(count: int) -> None:
            if groups is self._groups:
                self._go_on(f"Filled in {count:,}.")
            else:  # the page and its clicks are of another sample, task or gate by now
                self._events.labels_changed.emit()

        if groups is not None:
            self.filling.start("Filling in", groups.fill_rest, done)

    def propose(self) -> None:
        """Choose the next page in the background."""
        events, task, gate = self._events.current, self._events.task, self._events.gate
        self.page, self.is_finished, self._size = None, False, self._queue.page_size
        if events is None or task is None or not self.is_active or self.obstacle():
            self._size = 0
            self.changed.emit()
            return
        known, size, assist = self._groups, self._size, self._workspace.assist

        def work(progress: Progress) -> "tuple[Groups, Page | None]":
            from napari_holotomo.classify.groups.groups import Groups  # slow to import

            within = None if known or gate is None else events.gates.mask(gate)
            groups = known or Groups(assist.assistant_of(events), task, within)
            return groups, groups.next_page(size, progress)

        self.proposing.start("Looking for like cells", work, self._take)
        self.changed.emit()

    def _take(self, found: "tuple[Groups, Page | None]") -> None:
        self._groups, page = found
        rows = [] if page is None else page.rows.tolist()
        # After a change of the window's size, the clicks on cells that are still there stay.
        self.strays = {event: name for event, name in self.strays.items() if event in rows}
        if not self.strays:
            self.name = None if page is None else page.suggestion
        self.page, self.is_finished = page, page is None
        self._show_page()
        self.changed.emit()

    def _show_page(self) -> None:
        self._order = None
        if (page := self.page) is not None:
            self._order = CustomOrder(ORDER, "Showing the group", lambda *_: page.rows)
        self._queue.set_custom_order(self._order)

    def _go_on(self, message: str) -> None:
        self.page, self.strays, self.message, self._size = None, {}, message, 0
        self._events.labels_changed.emit()  # which leads to `_follow`

    def _forget(self) -> None:
        self._subject = None
        self._follow()

    def _follow(self) -> None:
        labelling, queue = self._labelling, self._queue
        subject = self._events.current, labelling.labels, self._events.gate
        if subject != self._subject:
            self._subject, self._groups, self._size = subject, None, 0
            self.page, self.strays, self.message = None, {}, ""
            self.proposing.cancel()
        was_active, self._was_active = self._was_active, self.is_active
        if not self.is_active or self.obstacle():
            self._size = 0
            self.proposing.cancel()
            if self._order is not None and queue.custom_order is self._order:
                self._order = None
                queue.set_custom_order(None)
            self.page = None
        elif self._size != queue.page_size or not was_active or self._is_outdated():
            self.propose()
        elif self.page is not None and queue.custom_order is not self._order:
            self._show_page()

    def _is_outdated(self) -> bool:
        """Whether the page's cells or classes have been changed in another place."""
        indices, names = self._labelling.indices, {None, *self._labelling.classes}
        if not names.issuperset([self.name, *self.strays.values()]):
            self.name, self.strays = None, {}
            return True
        page = self.page
        return page is not None and indices is not None and bool((indices[page.rows] != NONE).any())

    def _say(self, message: str) -> None:
        self.message = message
        self.changed.emit()

    def _unsaved_work(self) -> str:
        return "The strays that you clicked in a group are not confirmed." if self.strays else ""
