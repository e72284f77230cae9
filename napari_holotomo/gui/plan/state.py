"""The Plan dock's sort, and how fast MLPs are on this computer."""

from dataclasses import replace

from psygnal import Signal

from napari_holotomo.classify.latency import BUDGET_US, Timing, parse_budget_us, screen_mlps
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.plan import SortPlan
from napari_holotomo.cytometry.plan_text import FIELDS
from napari_holotomo.gui.shell.workspace import Workspace

BUDGET = "budget_us"


class PlanState:
    """`problems` holds what was typed and why it was refused, by field, until it is put right."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self.plan = SortPlan()
        self.budget_us = BUDGET_US
        self.timings: list[Timing] = []
        self.problems: dict[str, tuple[str, str]] = {}
        self.screening = workspace.jobs.new()
        self._threshold = workspace.threshold

    @property
    def problem(self) -> str:
        """Why the plan's results would not answer what is typed."""
        return next((why for field, (_, why) in self.problems.items() if field != BUDGET), "")

    def text_of(self, field: str) -> str:
        if field in self.problems:
            return self.problems[field][0]
        if field == BUDGET:
            return f"{self.budget_us:g} µs"
        return FIELDS[field][1](getattr(self.plan, field))

    def type(self, field: str, text: str) -> None:
        """Take the text typed into a field, which is one of `FIELDS`, or `BUDGET`."""
        self.problems.pop(field, None)
        try:
            if field == BUDGET:
                self.budget_us = parse_budget_us(text)
            else:
                self.plan = replace(self.plan, **{field: FIELDS[field][0](text)})
        except HolotomoError as error:
            self.problems[field] = text, str(error)
        self.changed.emit()

    def set(self, **changes: float) -> None:
        self.plan = replace(self.plan, **changes)
        self.changed.emit()

    def reset(self) -> None:
        self.plan, self.problems = SortPlan(), {}
        self.changed.emit()

    def use_yield(self) -> None:
        """Ask the Threshold dock for the purest sort that still meets the plan."""
        self._threshold.aim(kind="yield", min_yield=min(self.plan.min_yield, 1.0))

    def screen(self) -> None:
        self.screening.start("Timing", screen_mlps, self._keep)

    def _keep(self, timings: list[Timing]) -> None:
        self.timings = timings
        self.changed.emit()
