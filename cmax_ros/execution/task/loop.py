"""The algorithm: plan on the belief, execute, observe what happened, and update the belief."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.findings import refuted
from cmax_ros.arm.explanations.payload import alike
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.job.station import Station
from cmax_ros.arm.transition import Transition
from cmax_ros.execution.memory import Memory
from cmax_ros.execution.task.planner import MotionPlanner
from cmax_ros.execution.task.plans import Ending, Reach, Target
from cmax_ros.execution.task.reporter import Reporter
from cmax_ros.execution.task.retrials import Retrials
from cmax_ros.execution.task.scene_watch import SceneWatch
from cmax_ros.execution.task.session import ArmSession


class ControlLoop:
    """Holds the belief. Every motion of a task is one `attempt`."""

    def __init__(
        self,
        prior: Belief,
        planner: MotionPlanner,
        arm: ArmSession,
        watch: SceneWatch,
        memory: Memory | None,
        reporter: Reporter,
    ) -> None:
        remembered = memory.load() if memory else []
        self.belief = prior.remembering(remembered)
        self._carried_with = prior.faults  # as the last cycle ended
        self._retrials = Retrials(planner, arm, watch)
        self._planner = planner
        self._arm = arm
        self._watch = watch
        self._memory = memory
        self._reporter = reporter
        self._cell = planner.workspace.cell  # as last announced
        self._scene = planner.workspace.scene  # that the facts were last held against
        arm.remind(memory.notes("arm").get("identity") if memory else None)
        planner.learn(self._recall(remembered))

    def attempt(self, target: Target, meanwhile: Callable[[], object] | None = None) -> Ending:
        """Make one motion towards `target`, doing `meanwhile` while the arm moves.

        Raises TaskError on a cancel, a spent budget, or a fault that nobody clears.
        """
        self.take_in_scene()
        plan = self._planner.plan(target, self._arm.situation, self.belief)  # plan
        if isinstance(target, Reach) and self._retried(thwarted=not plan or bool(plan.misgiving)):
            return Ending.INTERRUPTED
        if plan is None:
            return Ending.NO_ROUTE
        with self._watch.over(plan.motion) as still_clear:
            if not still_clear:
                return Ending.INTERRUPTED
            outcome = self._arm.execute(plan, meanwhile)  # execute
        if self._memory and outcome.transitions:  # observe: on the disk before anything else moves
            self._memory.record(outcome.transitions)
        if self._memory and outcome.identity:
            self._memory.note("arm", "identity", outcome.identity)
        self._planner.observe(plan, outcome)
        self._update(self.belief.updated(outcome.transitions))  # update the belief
        return self._arm.conclude(plan, outcome)

    def begin_goal(self) -> None:
        """Take in that somebody may have mended the arm since the last goal."""
        self._retrials.begin_goal(self.belief)
        self._planner.walls.begin_goal()

    def finish_cycle(self) -> None:
        """Take in that a cycle has been done."""
        self._planner.finish_cycle()
        belief = self.belief.after_cycle()
        faults = belief.faults
        if faults.overloads and faults is not self._carried_with and not belief.experience.failed:
            # A part that was weighed as it was lifted may have strained another joint more since.
            belief = replace(belief, faults=faults.refitted(belief.experience, belief.swept))
        self._update(belief)
        self._carried_with = self.belief.faults

    def use(self, part: Part, stations: Mapping[str, Station]) -> None:
        """Work with these, in the newest scene. The belief stays, less what that scene explains."""
        workspace = self._planner.workspace
        self._planner.use(part, stations)
        if workspace.cell is not self._cell:
            self._cell = workspace.cell
            self._reporter.cell_changed(workspace.cell)
        if workspace.scene is not self._scene:
            self._scene = workspace.scene
            if any(map(workspace.accounts_for, self.belief.experience.failures())):
                self._recall(self.belief.experience.facts())

    def take_in_scene(self) -> None:
        """Work in the newest scene."""
        workspace = self._planner.workspace
        self.use(workspace.cell.part, workspace.stations)

    def forget(self) -> int:
        """Drop all experience, the memory's too, and return how many transitions that was."""
        count = self._memory.forget() if self._memory else self.belief.experience.attempts
        self._planner.forget()
        self._arm.forget()
        self._recall([])
        return count

    def drop(self, failures: Sequence[Transition], weighed: Part | None = None) -> None:
        """Believe as if `failures` had never been, here and in the memory.

        Likewise as if no part of the kind `weighed` had been weighed.
        """
        if self._memory:
            self._memory.forget_misses(failures, weighed)
        facts = {
            fact: replace(fact, weight=None) if alike(fact.load, weighed) else fact
            for fact in self.belief.experience.facts()
            if fact not in failures
        }
        if weighed:
            remembered = self.belief.faults.remembered
            self.belief = self.belief.remembering(facts[f] for f in remembered if f in facts)
        self._planner.relearn(self._recall(list(facts.values())))

    def _retried(self, thwarted: bool) -> bool:
        """Retry a joint that may have been mended, if that is due, and say whether it was."""
        mended = self._retrials.make(self.belief, thwarted)
        if mended:
            self.drop(mended)
        return mended is not None

    def _update(self, belief: Belief) -> None:
        before = self.belief.faults
        refitted = before.steers and belief.faults is not before
        if refitted and (gone := refuted(before, belief.faults)):
            self.belief = belief
            self.drop(gone)
        else:
            self._believe(belief)

    def _recall(self, facts: Sequence[Transition]) -> list[Transition]:
        """Believe and return `facts`, less the misses that the scene itself now accounts for."""
        facts = [fact for fact in facts if not self._planner.workspace.accounts_for(fact)]
        self._believe(self.belief.recalled(facts))
        return facts

    def _believe(self, belief: Belief) -> None:
        refitted = belief.faults is not self.belief.faults
        self.belief = belief
        if refitted:
            self._reporter.learned(belief)
