"""A decision, and A-CMAX++'s choice between its two branches."""

import math
from dataclasses import dataclass

from cmax_ros.errors import InputError
from cmax_ros.planning.graph import Plan
from cmax_ros.planning.model import Action
from cmax_ros.planning.search import CAUTIOUS, OPTIMISTIC


@dataclass(frozen=True)
class Decision(Plan):
    """The plan to follow. A branch that was not searched, or has no route, has value infinity."""

    cautious: bool  # whether the plan is the cautious branch's
    optimistic_value: float  # V(s)
    cautious_value: float  # Ṽ(s)

    @property
    def action(self) -> Action:
        """The first of the actions."""
        return self.actions[0]


def follow(plan: Plan | None, branch: int, rival: Plan | None = None) -> Decision | None:
    """Decide for `plan`, which came from `branch`; `rival` is the other branch's."""
    if plan is None:
        return None
    cautious = branch == CAUTIOUS
    values = plan.value, math.inf if rival is None else rival.value
    return Decision(
        **vars(plan),
        cautious=cautious,
        optimistic_value=values[cautious],
        cautious_value=values[not cautious],
    )


@dataclass
class Arbiter:
    """Takes the cautious plan when Ṽ(s) ≤ α·V(s), or when probing has used up its budget."""

    floor: float = 1.0
    probes: float = math.inf
    probing: bool = False  # the last choice passed over a cautious plan that avoids every failure

    def __post_init__(self) -> None:
        if not (self.floor >= 1 and self.probes >= 0):
            raise InputError(
                f"need alpha_floor ≥ 1 and probes ≥ 0, not {self.floor} and {self.probes}"
            )

    def accepts(self, cautious: Plan, value: float, alpha: float) -> bool:
        """Tell whether to settle for `cautious`, though a route of cost `value` may exist."""
        if self.probes <= 0 and not cautious.crosses_incorrect:
            return True
        return cautious.value <= max(self.floor, alpha) * value

    def choose(
        self, optimistic: Plan | None, cautious: Plan | None, alpha: float
    ) -> Decision | None:
        """Decide between the two branches' plans, with α = `alpha` or the floor."""
        if optimistic is None or (
            cautious is not None and self.accepts(cautious, optimistic.value, alpha)
        ):
            self.probing = False
            return follow(cautious, CAUTIOUS, optimistic)
        self.probing = cautious is not None and not cautious.crosses_incorrect
        return follow(optimistic, OPTIMISTIC, cautious)

    def note_mismatch(self) -> None:
        """Charge a mismatch to the budget, if it came of probing."""
        self.probes -= self.probing
        self.probing = False
