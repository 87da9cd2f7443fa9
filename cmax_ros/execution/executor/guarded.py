"""A guarded move: go on until the station is met, which is then no miss, and rest against it."""

import itertools

import numpy as np

from cmax_ros.arm.touch import Push
from cmax_ros.arrays import Array, Joints
from cmax_ros.execution.driver import Reading
from cmax_ros.execution.executor.follower import Follower
from cmax_ros.execution.executor.monitor import TrackingMonitor
from cmax_ros.execution.executor.strain import Strain
from cmax_ros.execution.motion import Guard

STALL = 0.002  # m of command, of which a tool that has met something follows under half
QUIET = 0.0003  # m of noise on the tool's position that need no averaging
MOST_AVERAGED = 20  # readings
ASTRAY = 0.003  # m; a tool that has left its line by more is held back by a joint
PRESSED = 0.001  # m of command beyond the touch that are left, to keep the part down
GENTLE = 0.04  # m/s; after a faster touch the command is too deep to be left where it is
LOOK_BACK = 0.06  # s within which a push at a creep must also have slowed the tool
RINGING = 0.2  # s after braking in which a soft arm overshoots, and then halts by itself
SLOWING = 0.02  # s over which that is judged
SLOWED = 0.6  # share of the commanded speed
FAINT = 2.0  # of a push's clarity; friction that shifts can turn a fainter one round
DRIFT = 0.06  # share of its strength by which an effort may drift, beside friction that turns round
BEAT = 0.1  # s over which the tool leans on what it has met, between verdicts
BEATS = 4  # in a row for which a station bears that, and a knock does not
MOST_BEATS = 60
LEAN = 0.00025  # m further after each beat in which nothing has pushed back
GIVE = 0.003  # m that the tool may then sink


class GuardedMove:
    """Tells the station's touch from a miss: by the sense of touch, or else by the tool's lag."""

    def __init__(self, guard: Guard, monitor: TrackingMonitor, follower: Follower) -> None:
        self.touched = False
        self.rests = False  # the touch was gentle, so the command can stay where it has got to
        self.gave_way = False  # when it was leant on
        self.reaction: Joints | None = None  # Nm that it put on the joints then
        self._guard = guard
        self._monitor = monitor
        self._follower = follower
        self._robot = robot = follower.robot
        self._strain = Strain(robot, monitor, guard.direction)
        end = monitor.sent.positions[-1]
        self._end = robot.tool_pose(end)[:3, 3]
        aim = robot.tool_pose(monitor.motion.trajectory.positions[-1])[:3, 3]  # without offsets
        self._aim = float((aim - self._end) @ guard.direction)
        noise = monitor.noise * float(np.linalg.norm(guard.direction @ robot.jacobian(end)[:3]))
        self._averaged = int(np.clip((noise / QUIET) ** 2, 1, MOST_AVERAGED))
        felt = follower.feedback.trace[-1].efforts is not None  # the lag is then a last resort
        self._stall = STALL * (1 + felt) + 6 * noise / self._averaged**0.5
        self._tools: list[Array] = []  # commanded and measured, from the end, at each reading
        self._travel: list[Array] = []  # the same along the line, averaged
        self._phases: list[float] = []  # s into the trajectory, of each of those commands
        self._back = self._averaged - 2  # the newest of those that is a whole stall ago
        self._dismissed = np.zeros(len(end))  # Nm, the sum of the pushes taken for friction
        self._crept = 0  # the newest that is QUIET short of where the tool is
        self._usual_lag = -np.inf  # m, the greatest until then

    def ends(self) -> bool:
        """Take in the monitor's newest reading, and say whether it has `touched`, or missed."""
        monitor = self._monitor
        reading = monitor.readings[-1]
        recent = self._note(reading.progress - monitor.latency, reading)
        early = -self._travel[-1][1] > self._guard.within
        if (
            early
            and monitor.trigger == "contact"
            and (self._travel[-1] - self._travel[0])[0] < STALL
        ):
            monitor.senses.dismiss()  # gears that break away slowly, where the arm has just been
            monitor.dismiss()
        if early or monitor.trigger not in (None, "contact"):
            return monitor.trigger is not None
        if self._is_far_enough() and self._is_gentle():
            self.touched = self.rests = True
            return True
        push = monitor.senses.first
        if push and self._may_be_friction(push):
            if reading.time - push.time > LOOK_BACK:
                self._dismissed += push.torque
                monitor.senses.dismiss()
            monitor.dismiss()
            return False
        if push and self._is_too_faint(push):
            if reading.time - push.time < LOOK_BACK:
                monitor.dismiss()
                return False
            touch = monitor.senses.touch
            if (later := touch.push) and touch.clarity(later) >= FAINT:
                push = later
        if push:
            self.touched = self._strain.is_at_tool(push) and not self._strain.is_on_arm(push)
        else:
            self.touched = self._has_stalled(recent) or self._strains()
        self.rests = self.touched and self._is_gentle()
        return self.touched or monitor.trigger is not None

    def finish(self) -> tuple[Joints, Joints]:
        """Bring the arm to rest after a touch. Return where it touched, and where it is then."""
        follower = self._follower
        last = self._monitor.readings[-1]
        progress = last.progress
        depth = self._travel[-1][1]
        if self.rests and -depth > self._guard.expected and not self._is_far_enough():
            progress = self._lean(progress)
        sent = self._monitor.sent
        rest = follower.rest_on(sent, progress, self._overrun()) if self.rests else follower.hold()
        sank = self._travel[-1][1] - depth > GIVE / 2 and not self.gave_way
        return rest if sank or self._averaged > 1 else last.positions, rest

    def _note(self, phase: float, reading: Reading) -> Array:
        """Take in a reading of the command `phase` s in, and return the last `_tools` averaged."""
        joints = np.array([self._monitor.sent.position(phase), reading.positions])
        self._tools.append(self._robot.tool_pose(joints)[:, :3, 3] - self._end)
        newest = self._tools[-self._averaged :]
        recent: Array = np.add.reduce(newest) / len(newest)
        self._travel.append(recent @ self._guard.direction)
        self._phases.append(phase)
        return recent

    def _lean(self, progress: float) -> float:
        """Push on what was met until it has borne that for a while, or else `gave_way`.

        Return how far the command has then got, in s.
        """
        sent = self._monitor.sent
        commanded, measured = np.array(self._travel).T
        depth = measured[-1]
        under_way = measured > max(measured[0] + QUIET, depth - PRESSED - self._stall)
        free = np.flatnonzero(under_way & (measured < depth - PRESSED))
        if not len(free):  # met at once: only a command that has run well on tells of a station
            lag = commanded - measured
            self.gave_way = bool(lag[-1] - lag[0] < self._stall)
            return progress
        self.gave_way = True  # also if there is no end of knocks
        usual_lag = np.median(commanded[free] - measured[free])
        creeping = [self._monitor.readings[index] for index in free]
        ahead = (
            self._robot.tool_pose(sent.positions)[:, :3, 3] - self._end
        ) @ self._guard.direction
        borne: list[list[Reading]] = []  # the newest beats, in each of which it pushed back
        for beat in range(MOST_BEATS):
            since = progress
            if beat and not borne:
                further = np.interp(since, sent.times, ahead) + LEAN
                progress = float(np.interp(further, ahead, sent.times))
            readings = self._follower.lean(sent, since, progress, BEAT)
            for reading in readings:
                self._note(progress, reading)
            command, tool = self._travel[-1]
            lags = command - tool - usual_lag > self._stall / 2
            push = self._strain.since(creeping, readings[len(readings) // 2 :])
            bears = lags or bool(push and self._strain.force(push)[0] > self._strain.least)
            borne = [*borne, readings] if bears else []
            if not bears and tool - depth > GIVE:
                break
            if len(borne) == BEATS or progress >= sent.duration:
                self.gave_way = False
                push = self._strain.since(creeping, [*itertools.chain(*borne)] or readings)
                self.reaction = push.torque if push else None
                break
        return progress

    def _is_far_enough(self) -> bool:
        enough = self._guard.enough
        return enough is not None and bool(self._aim - self._travel[-1][1] < enough)

    def _is_gentle(self, index: int = -1, ago: float = LOOK_BACK) -> bool:
        sent = self._monitor.sent
        reading = self._monitor.readings[index]
        velocities = sent.sample(sent.velocities, reading.progress - ago)
        speed = np.linalg.norm(self._robot.jacobian(reading.positions)[:3] @ velocities)
        return bool(speed < GENTLE)

    def _may_be_friction(self, push: Push) -> bool:
        """A push at a creep that has not slowed the tool may be, unless such pushes add up."""
        usual = self._monitor.senses.touch.identification.fit.usual_friction
        is_small = (np.abs(self._dismissed) < (DRIFT + 2 * usual) * self._robot.strength).all()
        return bool(
            is_small and self._averaged == 1 and self._is_gentle() and not self._has_slowed()
        )

    def _is_too_faint(self, push: Push) -> bool:
        """Say whether `push`, at a creep, must first grow to show that it is not the station's."""
        faint = self._monitor.senses.touch.clarity(push) < FAINT
        return faint and self._is_gentle() and not self._strain.is_at_tool(push)

    def _overrun(self) -> float:
        """Return the s for which the command has gone on further than keeps the part down.

        A soft arm feels late, and would sink by that much when it lets go.
        """
        commanded, measured = np.array(self._travel).T
        lag = commanded - measured
        free = np.flatnonzero(measured < measured[-1] - PRESSED)
        if not len(free):
            return 0.0
        excess = lag[-1] - max(lag[0], lag[free[-1]]) - PRESSED
        deep = min(int(np.searchsorted(commanded, commanded[-1] - excess)), len(lag) - 1)
        return self._phases[-1] - self._phases[deep]

    def _has_slowed(self) -> bool:
        """Say whether the tool has just fallen behind, which a change of friction is not."""
        readings = self._monitor.readings
        times = [reading.time for reading in readings[-MOST_AVERAGED:]]
        back = len(times) - int(np.searchsorted(times, times[-1] - SLOWING - 1e-6))
        earlier = self._travel[-min(max(back, 2), len(self._travel))]
        commanded, measured = self._travel[-1] - earlier
        return bool(measured < SLOWED * commanded + 1e-6)

    def _strains(self) -> bool:
        """Say whether the creeping tool has halted, and its motors push harder than as it crept.

        The sense of touch must allow a halted gear any friction, but these are known to push on.
        """
        travel = self._travel
        while self._crept + 1 < len(travel) and travel[self._crept + 1][1] < travel[-1][1] - QUIET:
            self._crept += 1
        then = self._crept
        halted = travel[-1][0] - travel[then][0] > 2.5 * QUIET
        if not halted or self._averaged > 1 or travel[then][1] - travel[0][1] < self._stall:
            return False
        readings = self._monitor.readings
        push = self._strain.since([readings[then]], readings[-1:])
        crept = self._is_gentle(then) and self._is_gentle(then, RINGING)
        return bool(push and crept and self._strain.is_at_tool(push, self._strain.least))

    def _has_stalled(self, recent: Array) -> bool:
        """Say whether the tool, once under way, has stopped on its line as the command went on."""
        travel = self._travel
        commanded, measured = travel[-1]
        while self._back + 1 < len(travel) and travel[self._back + 1][0] <= commanded - self._stall:
            self._back += 1
            self._usual_lag = max(self._usual_lag, travel[self._back][0] - travel[self._back][1])
        if self._back < self._averaged - 1:
            return False
        then = travel[self._back]
        under_way = then[1] - travel[self._averaged - 1][1] >= self._stall / 2
        halted = measured - then[1] < (commanded - then[0]) / 2
        unusual = commanded - measured - self._usual_lag > self._stall / 2  # friction lags too
        if not (under_way and halted and unusual):
            return False
        # A compliant arm shifts as it gets under way, so only the last stretch counts.
        since = int(np.searchsorted([each[0] for each in travel], commanded - 5 * self._stall))
        first = np.mean(self._tools[since : since + self._averaged], axis=0)
        aside = np.cross((recent[0] - recent[1]) - (first[0] - first[1]), self._guard.direction)
        return bool(np.linalg.norm(aside) < ASTRAY + self._stall / 2)
