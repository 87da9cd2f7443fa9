"""How likely a transition is to fail, given noisy feedback in a world that may change."""

from dataclasses import dataclass

PRIOR_WEIGHT = 0.1  # attempts that the prior is worth
MEMORY = 0.9  # weight an attempt keeps each time a newer one arrives


@dataclass(frozen=True, slots=True)
class FailureRate:
    """A Beta distribution over one transition's chance of failing."""

    failures: float = 0.0
    successes: float = 0.0
    updated: int = 0  # when it was last attempted, on the caller's count

    def after(self, failed: bool, now: int = 0) -> "FailureRate":
        """Return the posterior after one more attempt, made at `now`."""
        return FailureRate(
            MEMORY * self.failures + failed, MEMORY * self.successes + (not failed), now
        )

    def risk(self, prior: float = 0.0) -> float:
        """Return the posterior mean, from a prior whose mean is `prior`."""
        attempts = self.failures + self.successes
        return (self.failures + PRIOR_WEIGHT * prior) / (attempts + PRIOR_WEIGHT)

    def evidence(self, now: int, half_life: float = 200.0) -> float:
        """Return how firmly this is held to fail. It halves every `half_life` attempts."""
        return float(self.failures * self.risk() * 0.5 ** ((now - self.updated) / half_life))
