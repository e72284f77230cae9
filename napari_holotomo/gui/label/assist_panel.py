"""The order in which cells come up for labelling, and what it means for the figures."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QVBoxLayout, QWidget

from napari_holotomo.events.audit import AUDIT, DISPUTED, LIKELIEST, SIMILAR, UNCERTAIN
from napari_holotomo.events.labels import NONE
from napari_holotomo.events.tasks.steps import YES_NO
from napari_holotomo.gui.label.state import SECOND_OPINION, SETTLING
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Line, Text, button, row
from napari_holotomo.gui.widgets.choice import Choice

ORDERS = {
    LIKELIEST: "Likeliest {} first",
    UNCERTAIN: "Most uncertain first",
    SIMILAR: "More like this one",
    DISPUTED: "Labels that the model doubts",
    AUDIT: "Random audit",
    SETTLING: "Disagreements",
    SECOND_OPINION: "Second opinion",
}
_STARTED_ELSEWHERE = (SIMILAR, SETTLING, SECOND_OPINION)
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
        labelling, sought = self._workspace.labelling, self._assist.sought
        offered: list[tuple[str, str | tuple[str, str]]] = [
            (text, name)
            for name, text in ORDERS.items()
            if name != LIKELIEST and (name not in _STARTED_ELSEWHERE or name == order)
        ]
        likeliest = ORDERS[LIKELIEST].format
        if labelling.is_yes_no:
            offered.insert(0, (likeliest("yes"), LIKELIEST))
        else:
            offered += [(likeliest(name), (LIKELIEST, name)) for name in labelling.classes]
        by_class = order == LIKELIEST and not labelling.is_yes_no
        chosen = (LIKELIEST, sought) if by_class else order
        self.order.offer([("As in the gallery", None), *offered], chosen)
        self.note.say(self._assist.updating.error or self._assist.problem or self._note())
        self.figures.say(self._figures() if order == AUDIT else "")

    def _choose(self, order: str | tuple[str, str] | None) -> None:
        if isinstance(order, tuple):
            self._assist.set_order(order[0], sought=order[1])
        elif order != self._assist.order or order != SIMILAR:
            self._assist.set_order(order)

    def _note(self) -> str:
        assist, queue = self._assist, self._workspace.queue
        labelling = self._workspace.labelling
        counts = {name: labelling.counts[n] for n, name in enumerate(labelling.classes)}
        sought = "yes" if labelling.is_yes_no else assist.sought
        found, total = counts.get(sought, 0), sum(counts.values())
        if assist.coming is not None:
            return "The model is looking at the cells. You can go on labelling meanwhile."
        if assist.order == SETTLING:
            return "Press the key of the right class to settle a cell, or → to leave it open."
        if assist.order is None and not labelling.is_yes_no:
            return "Looking for a rare class? Label one, then choose its likeliest cells here."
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
        elif not total:
            return _WAITING
        elif assist.order == UNCERTAIN and not labelling.is_yes_no:
            basis = f"Learning from {total:,} labels"
        elif found:
            others = "no" if labelling.is_yes_no else "others"
            basis = f"Learning from {found:,} {sought} and {total - found:,} {others}"
        else:
            basis = f"No {sought} yet: odd cells first"
        if assist.share_read < 1:
            basis += f", with {int(100 * assist.share_read)}% of the cells read so far"
        return f"{basis}. {_NO_SAMPLE}"

    def _audit_note(self) -> str:
        queue, labelling = self._workspace.queue, self._workspace.labelling
        if self._workspace.events.channel is None:
            return "An audit needs images to judge the cells by, and this file has none."
        if labelling.indices is not None and queue.ready:
            passed = queue.rows[: queue.start if queue.anchored else queue.position or 0]
            is_open = (labelling.indices[passed] == NONE) | labelling.filled[passed]
            if skipped := np.count_nonzero(is_open):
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
            + (f" (and {unsure:,} unsure or disputed)" if unsure else "")
            + ", with 95% intervals:",
        ]
        shown = ["yes"] if audit.classes == YES_NO else audit.classes
        lines += [f"Share of {name}: {audit.shares[name]}" for name in shown]
        if report is None or report.accuracy is None:
            return "\n".join([*lines, "The model's figures follow with more of each class."])
        lines.append(f"The model's accuracy: {report.accuracy}")
        if report.concentration is not None:
            lines += [f"Its concentration: {report.concentration}", f"Its yield: {report.yield_}"]
        return "\n".join(lines)
