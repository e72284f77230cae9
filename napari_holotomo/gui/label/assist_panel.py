"""The order in which cells come up for labelling, and what it means for the figures."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QVBoxLayout, QWidget

from napari_holotomo.events.audit import AUDIT, DISPUTED, LIKELIEST, SIMILAR, UNCERTAIN
from napari_holotomo.events.labels import Label
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Line, Text, button, row
from napari_holotomo.gui.widgets.choice import Choice

ORDERS = {
    LIKELIEST: "Likeliest yes first",
    UNCERTAIN: "Most uncertain first",
    SIMILAR: "More like this one",
    DISPUTED: "Disputed labels",
    AUDIT: "Random audit",
}
_NO_SAMPLE = "These cells are no fair sample: take shares from a random audit."
_WAITING = "A model will put the cells in order as soon as you have labelled one."


class LabelAssist(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._assist = workspace, workspace.assist
        self.order = Choice("Which cells come next", self._choose)
        tip = "Go on with the unlabelled cells that look most like the one on the canvas"
        self.like_button = button("More like this  M", self.more_like_this, tip)
        self.like_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.note, self.figures = Line(lines=3), Text()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(row(QLabel("Order"), self.order, self.like_button, stretch=1))
        layout.addWidget(self.note)
        layout.addWidget(self.figures)

    def more_like_this(self) -> None:
        workspace = self._workspace
        workspace.show("Label")
        view = workspace.pictures.view  # in the grid, of the cell under the pointer
        self._assist.set_order(SIMILAR, None if view is None else view.event)

    def refresh(self) -> None:
        order = self._assist.coming or self._assist.order
        offered = [
            (text, name) for name, text in ORDERS.items() if name != SIMILAR or name == order
        ]
        self.order.offer([("As in the gallery", None), *offered], order)
        self.note.say(self._assist.updating.error or self._assist.problem or self._note())
        self.figures.say(self._figures() if order == AUDIT else "")

    def _choose(self, order: str | None) -> None:
        if order != self._assist.order or order != SIMILAR:
            self._assist.set_order(order)

    def _note(self) -> str:
        assist, queue = self._assist, self._workspace.queue
        counts = self._workspace.labelling.counts
        yes, no = counts.get(Label.YES, 0), counts.get(Label.NO, 0)
        if assist.coming is not None:
            return "The model is looking at the cells. You can go on labelling meanwhile."
        if assist.order is None:
            return (
                "Looking for rare cells? Label one yes, then choose Likeliest yes first, and a "
                "model brings up more."
            )
        if assist.order == AUDIT:
            return self._audit_note()
        if assist.order == DISPUTED:
            if queue.ready and not len(queue.rows):
                return "The model disputes none of these labels."
            return (
                "A model of the other labels disagrees with these, the worst first. It may be "
                "wrong: change a label with its key, or keep it with →."
            )
        if assist.order == SIMILAR:
            basis = f"The cells most like cell {assist.like}"
        elif not yes + no:
            return _WAITING
        else:
            basis = (
                f"Learning from {yes:,} yes and {no:,} no" if yes else "No yes yet: odd cells first"
            )
        if assist.share_read < 1:
            basis += f", with {int(100 * assist.share_read)}% of the cells read so far"
        return f"{basis}. {_NO_SAMPLE}"

    def _audit_note(self) -> str:
        queue, codes = self._workspace.queue, self._workspace.labelling.codes
        if self._workspace.events.channel is None:
            return "An audit needs images to judge the cells by, and this file has none."
        if codes is not None and queue.ready:
            passed = queue.rows[: queue.start if queue.anchored else queue.position or 0]
            if skipped := np.count_nonzero(codes[passed] == Label.NONE):
                return (
                    f"You skipped {skipped:,}, and no later label counts until each has one. "
                    "Shift+← goes back; U is an answer too."
                )
        return (
            "Label each cell as it comes, and stop when you like: a few hundred are a good start. "
            "Labels that the cells already have count."
        )

    def _figures(self) -> str:
        audit, report = self._assist.audit, self._assist.report
        if audit is None or not audit.done:
            return ""
        unsure = audit.done - len(audit.rows)
        lines = [
            f"{len(audit.rows):,} audited"
            + (f" (and {unsure:,} unsure)" if unsure else "")
            + ", with 95% intervals:",
            f"Share of yes: {audit.share}",
        ]
        if report is None or report.accuracy is None:
            return "\n".join([*lines, "The model's figures follow with more of each class."])
        lines.append(f"The model's accuracy: {report.accuracy}")
        lines.append(f"Its concentration: {report.concentration}")
        return "\n".join([*lines, f"Its yield: {report.yield_}"])
