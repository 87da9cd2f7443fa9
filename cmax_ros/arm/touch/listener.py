"""Touches and changes of load, in the joint states of an arm that somebody else drives."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from cmax_ros.arm.touch import Push, Touch, terms
from cmax_ros.arm.transition import MassEstimate
from cmax_ros.arrays import Array, Joints, Mask

SHORTEST = 0.12  # s; a briefer jolt may be the arm's own, as when it stops dead
YOUNG = 0.3  # s after a change of load, in which a contact must last as long again to be sure
TAIL = 0.4  # s after a contact, in which one that has under
FAINT = 0.1  # of its torque is its remnant
LONGEST = 2.0  # s; what stays for longer is a load, or leans on the arm
CARRIED = 0.05  # m; a weight that the tool takes so far along is a load
LIKE_WEIGHT = 0.9  # cosine between a push and the torques of a mass at the tool
WEIGHING = 7.0  # s in which a load is weighed; a slow first carry needs them
SLOW_WEIGHING = 60.0  # likewise, of one whose coming was not felt
UNSURE = 0.3  # share of its prior to which the doubt about a joint's friction must fall
STANDS_OUT = 4.0  # spreads of a joint's torque
GRIP = 0.002  # m by which the fingers move when they grasp or release
BORNE = 0.01  # m of tool travel after that, or
SETTLING = 1.0  # s, in which a station may bear the part
STILL = 0.003  # rad; an arm that stays within this for
STOP = 0.06  # s has stopped, and may grasp or release
RISEN = 0.002  # m
AGAIN = 4.0  # s within which a part is set down a second time
LOADS = 100  # the newest, which are remembered


@dataclass(frozen=True, eq=False)
class Touched:
    """Something touched the arm from `start` to `end`, in s. `push` is the clearest moment."""

    start: float
    end: float
    push: Push
    is_doubtful: bool = False  # its efforts alone may be those of a jolt, or of a first start


@dataclass(frozen=True, eq=False)
class LoadChanged:
    """From `time` on, when it was at `joints`, the arm bore `weight` more than when identified.

    That is None for a hand that has let go, and where the efforts cannot tell.
    """

    time: float
    joints: Joints
    held: bool
    weight: MassEstimate | None = None
    is_seen: bool = True  # felt, or shown by the fingers; else it may only have changed
    is_gripped: bool = False  # the fingers have closed


Event = Touched | LoadChanged


class Listener:
    """Feeds `touch`, and tells with hindsight what each contact was.

    Attributes:
        loads: The newest changes of load, oldest first, from the moment that each is noticed.
    """

    def __init__(self, touch: Touch) -> None:
        self.touch = touch
        self.loads: deque[LoadChanged] = deque(maxlen=LOADS)
        self._robot = touch.robot
        self._first: Push | None = None  # of the contact that is going on
        self._began = 0.0
        self._contact: Push | None = None
        self._leaning: Push | None = None  # a push that outlasted LONGEST
        self._last: Touched | None = None
        self._flicker: Touched | None = None  # the last doubtful one
        self._may_be_starting = False
        self._weigh_by: float | None = None  # s; until then the newest load is being weighed
        self._width = np.nan  # m between the fingers, when they last moved
        self._closing: bool | None = None
        self._gripped: tuple[float, Array] | None = None  # when, and where the tool was
        self._anchor = 0.0, np.full(len(self._robot.joint_names), np.inf)  # when it last moved
        self._stop = np.full(3, np.inf)  # where the tool last stood
        self._is_stopped = False  # it has not yet left there
        self._has_moved = False
        self._changed = -np.inf  # when the load was last taken to be another
        self._prior_doubt = self._friction_doubt()

    def hear(self, times: Array, positions: Array, efforts: Array, widths: Array) -> list[Event]:
        """Take in the next joint states, a row each, and return what has ended in them.

        `widths` are the m between the fingers, or NaN where those are not known.
        """
        events: list[Event] = []
        touch = self.touch
        for time, joints, reported, width in zip(
            times.tolist(), positions, efforts, widths.tolist(), strict=True
        ):
            if abs(width - self._width) > GRIP:
                events += self._grip(time, joints, closing=width < self._width)
            if not abs(width - self._width) <= GRIP:
                self._width = width
            if math.isnan(width):
                events += self._watch_stops(time, joints)
            if self._gripped and self._is_borne(time, joints):
                touch.restart()
            elif touch.feel(time, joints, reported):
                events += self._go_on(time, joints)
            elif self._contact is not None:
                events += self._lift(joints) if self._is_lift(joints) else self._end(time)
            if self._weigh_by is not None and time > self._weigh_by:
                events += self._weighed(time)
        return events

    def doubt_load(self, time: float, joints: Joints) -> list[Event]:
        """Weigh anew an arm that was not listened to until `time`, if it is known well enough."""
        if not self.touch.identification.fit.scale.measured:
            return []
        ended = self._end(time)
        return [*ended, *self._change(LoadChanged(time, joints, True, is_seen=False))]

    def load_at(self, time: float) -> LoadChanged | None:
        """Return the last change of load before `time`, with the best weight so far."""
        load = next((each for each in reversed(self.loads) if each.time <= time), None)
        if load is not None and load is self.loads[-1] and self._weigh_by is not None:
            return replace(load, weight=self.touch.identification.weigh())
        return load

    def may_be_friction(self, push: Push, joints: Mask) -> bool:
        """Say whether `push` is no more than the friction of these `joints`, turning round."""
        fit = self.touch.identification.fit
        doubt = self._friction_doubt() * fit.scale.unit / np.abs(fit.scale.per_newton_metre)
        size = np.abs(push.torque)
        is_within = joints & (size < 2 * (np.abs(fit.friction) + doubt))
        clarity = size / push.spread
        return bool(is_within[clarity >= min(STANDS_OUT, clarity.max())].all())

    def finish(self, time: float) -> list[Event]:
        """Return what was still going on when the joint states ended, at `time`."""
        return [*self._weighed(), *self._end(time)]

    def _go_on(self, time: float, joints: Joints) -> list[Event]:
        touch = self.touch
        push = touch.contact
        assert push is not None
        if self._contact is None:
            self._first = push
            self._began = time
            unknown = (self._friction_doubt() > UNSURE * self._prior_doubt).any()
            self._may_be_starting = bool(unknown and not touch.moving)
        self._contact = push
        assert self._first is not None
        if time - self._began > SHORTEST / 2 and self._is_tail(push):
            self._contact = None
            touch.restart()
            return []
        lasts = time - self._began > LONGEST
        way = np.linalg.norm(self._tool(joints) - self._tool(self._first.joints))
        is_from_stop = self._has_moved and self._from_stop(self._first.joints) < BORNE
        if (way > CARRIED and is_from_stop) or (
            (lasts or way > CARRIED) and self._is_like_weight(push)
        ):
            return self._lift(joints)
        if not lasts:
            return []
        ended = self._end(time)
        self._leaning = push if ended else None
        touch.restart()
        return ended

    def _is_tail(self, push: Push) -> bool:
        """Say whether `push` is only what a far harder one has left in the baseline."""
        last = self._last
        if last is None or self._began > last.end + TAIL:
            return False
        return bool(np.linalg.norm(push.torque) < FAINT * np.linalg.norm(last.push.torque))

    def _is_lift(self, joints: Joints) -> bool:
        """Say whether the contact that has just faded was a weight, which rose from a stop."""
        assert self._first is not None and self._contact is not None
        if not (self._has_moved and self._from_stop(self._first.joints) < CARRIED):
            return False
        has_risen = self._tool(joints)[2] - self._stop[2] > RISEN
        return bool(has_risen and self._is_like_weight(self._contact))

    def _lift(self, now: Joints) -> list[Event]:
        """A part that is set down and at once lifted again is one change, which is weighed."""
        assert self._first is not None
        joints = self._first.joints
        identification = self.touch.identification
        could_weigh = self._weigh_by is not None and identification.fit.scale.measured
        if could_weigh and identification.weigh() is None:
            last = self.loads[-1]
            place = self._tool(last.joints)
            is_here = np.linalg.norm(self._tool(joints) - place) < BORNE
            has_left = np.linalg.norm(self._tool(now) - place) > RISEN
            if is_here and has_left and not last.is_gripped and self._began - last.time < AGAIN:
                self.loads.pop()
                self._weigh_by = None
        return self._change(LoadChanged(self._began, joints, True))

    def _end(self, time: float) -> list[Event]:
        """A motor that strains against friction not yet known looks touched, until it moves."""
        push = self._contact
        self._contact = None
        if push is None:
            return []
        is_brief = time - self._began < (YOUNG if self._began - self._changed < YOUNG else SHORTEST)
        if is_brief or (self._may_be_starting and self.touch.moving):
            self._flicker = Touched(self._began, time, push, is_doubtful=True)
            return [self._flicker]
        leaning = self._leaning
        self._leaning = None
        if leaning is not None and _cosine(leaning.torque, push.torque) < -LIKE_WEIGHT:
            return []  # it has only let go
        self._last = Touched(self._start_of(push), time, push)
        return [self._last]

    def _start_of(self, push: Push) -> float:
        """Return when the contact began: with a flicker of the same push, if one led up to it."""
        flicker = self._flicker
        if flicker is None or self._began > flicker.end + TAIL:
            return self._began
        is_same = _cosine(flicker.push.torque, push.torque) > LIKE_WEIGHT
        return flicker.start if is_same else self._began

    def _grip(self, time: float, joints: Joints, closing: bool) -> list[Event]:
        is_same_grip = self._gripped is not None and closing == self._closing
        was_grasped = self._closing
        self._gripped = time, self._tool(joints)
        self._closing = closing
        if is_same_grip:
            return []
        # What a hand lets go may have been in it all along, and so count as part of the arm.
        unknown = was_grasped is None and self.touch.identification.fit.scale.measured
        return self._change(LoadChanged(time, joints, closing or unknown, is_gripped=closing))

    def _watch_stops(self, time: float, joints: Joints) -> list[Event]:
        """With no fingers to go by, the load may change at any stop, too gently to be felt."""
        since, anchor = self._anchor
        if np.abs(joints - anchor).max() > STILL:
            self._anchor = time, joints
            if not self._is_stopped:
                self._has_moved |= bool(np.isfinite(anchor).all())
            elif self._from_stop(joints) > BORNE:
                self._is_stopped = False
                if self._has_moved:
                    self._leave(time, joints)
        elif time - since > STOP:
            self._anchor = time, joints
            self._stop = self._tool(joints)
            if not self._is_stopped:
                self._is_stopped = True
                return self._arrive(time) if self._has_moved else []
        return []

    def _arrive(self, time: float) -> list[Event]:
        """A station may now bear the part, so what follows is no part of its weighing."""
        ended = self._weighed() if self.touch.identification.weigh() else []
        self._forget_weight(time)
        return ended

    def _leave(self, time: float, joints: Joints) -> None:
        """A load that was felt to come, and is still unweighed, keeps its time."""
        if self._weigh_by is not None and not self.loads[-1].is_seen:
            self.loads.pop()
            self._weigh_by = None
        if self._weigh_by is None:
            self.loads.append(LoadChanged(time, joints, True, is_seen=False))
            self._weigh_by = time + SLOW_WEIGHING
        self._forget_weight(time)

    def _forget_weight(self, time: float) -> None:
        """The baseline stays, if it has a payload's terms, so that touches are still felt."""
        identification = self.touch.identification
        if identification.payload is not None:
            identification.change_load(True)
        elif self._contact is None:
            self.touch.change_load(True)
            self._changed = time

    def _from_stop(self, joints: Joints) -> float:
        return float(np.linalg.norm(self._tool(joints) - self._stop))

    def _is_borne(self, time: float, joints: Joints) -> bool:
        assert self._gripped is not None
        since, place = self._gripped
        if time - since > SETTLING or np.linalg.norm(self._tool(joints) - place) > BORNE:
            self._gripped = None
        return self._gripped is not None

    def _change(self, load: LoadChanged) -> list[Event]:
        events = self._weighed()
        self._contact = None
        self.loads.append(load)
        self.touch.change_load(load.held)
        self._changed = load.time
        if not load.held:
            return [*events, load]
        self._weigh_by = load.time + (WEIGHING if load.is_seen else SLOW_WEIGHING)
        return events

    def _weighed(self, time: float | None = None) -> list[Event]:
        """End the weighing. Given the `time`, one that has no result yet goes on."""
        if self._weigh_by is None:
            return []
        weight = self.touch.identification.weigh()
        if weight is None and time is not None:
            self._weigh_by = time + WEIGHING
            return []
        self._weigh_by = None
        self.loads[-1] = replace(self.loads[-1], weight=weight)
        return [self.loads[-1]]

    def _is_like_weight(self, push: Push) -> bool:
        per_kg = self._robot.dynamics.regressor(push.joints[None]).per_kg[0]
        return abs(_cosine(push.torque, per_kg)) > LIKE_WEIGHT

    def _tool(self, joints: Joints) -> Array:
        return self._robot.tool_pose(joints)[:3, 3]

    def _friction_doubt(self) -> Array:
        fit = self.touch.identification.fit
        return np.sqrt(fit.covariance[:, terms.COULOMB, terms.COULOMB]) / fit.scale.unit


def _cosine(first: Joints, second: Joints) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))
