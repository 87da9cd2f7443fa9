"""When to look for better routes, and when to keep to those that work."""

from dataclasses import dataclass

EXPLORING_CYCLES = 7  # after a failure, routes are improved for this many cycles and then kept
SETTLING_CYCLES = 2  # the last of those, in which no risk is taken


@dataclass(frozen=True)
class ExplorationSchedule:
    """Counts down the cycles in which the fault model is refitted and routes are planned anew."""

    cycles_left: int = 0

    @property
    def exploring(self) -> bool:
        """Whether routes may still change."""
        return self.cycles_left > 0

    @property
    def improving(self) -> bool:
        """Whether to take small risks for a shorter route: once one has worked, until settling."""
        return SETTLING_CYCLES < self.cycles_left < EXPLORING_CYCLES - 1

    def after_failure(self) -> "ExplorationSchedule":
        """Begin to explore. A failure while exploring only leaves time to settle."""
        return self.settling() if self.exploring else ExplorationSchedule(EXPLORING_CYCLES)

    def settling(self) -> "ExplorationSchedule":
        """Leave at least the cycles that routes need to settle."""
        return ExplorationSchedule(max(self.cycles_left, SETTLING_CYCLES))

    def after_cycle(self) -> "ExplorationSchedule":
        """Count one cycle off."""
        return ExplorationSchedule(max(self.cycles_left - 1, 0))
