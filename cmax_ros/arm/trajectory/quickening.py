"""The compiled search of `reshape`: change a route at random, and time it with its blends."""

import math
from typing import Any

import numpy as np

from cmax_ros.arm.collision.kernels.edges import move_is_free, verdict
from cmax_ros.arm.collision.kernels.layout import FREE, Handle, Table
from cmax_ros.arm.collision.sampler.trees import blend as interpolate
from cmax_ros.arm.collision.sampler.trees import copy_rows, distance, draw, jitter
from cmax_ros.arm.collision.simd.lanes import inner
from cmax_ros.arm.trajectory.blending import (
    BLEND_CLEARANCE,
    CHORDS,
    NARROWEST_BLEND,
    NARROWING,
    widest_reach,
)
from cmax_ros.arm.trajectory.reachability import quickest
from cmax_ros.arrays import Array, JointPath
from cmax_ros.compiled import borrowing

TRAVEL_PRICE = 0.2  # s that a rad of joint travel is worth
CORNER_PRICE = 0.02  # s; of two routes that are as quick, the plainer is kept
LEAST_GAIN = 0.002  # s; a smaller one is not worth checking
MERGING = 0.3  # share of the changes, where a corner has another after it
BULGING = 0.25  # share of the changes
SHAKE = 0.5  # rad in each joint, at most
STEPS = 4  # in which each straight piece and each blend is timed

_widest_reach = inner(widest_reach)


def working_space(rows: int, joints: int) -> tuple[Array, ...]:
    """Return the `work` of `quicken`: blends' reaches, a grid, ṡ², limits, lines and points."""
    points = 2 * rows * STEPS
    timing = np.zeros((points, joints, 3)), np.empty((points, 2 * joints, 3))
    return *np.empty((3, points)), *timing, np.empty((4, joints))


@borrowing
def quicken(
    handle: Handle,
    path: JointPath,
    count: int,
    draft: JointPath,
    limits: Array,
    random: Table,
    trials: int,
    work: Any,
) -> tuple[int, float]:
    """Improve the first `count` rows of `path`. Return how many there are then, and their price.

    `limits` are the joints' lower, upper, velocity and acceleration limits.
    """
    reaches = work[0]
    price = math.inf
    for trial in range(trials):
        copy_rows(draft, 0, path, 0, count)
        moved = 1 + int(draw(random) * (count - 2))
        rows = _change(draft, count, moved, limits, random) if trial else count
        is_sound = True
        for row in range(1, rows - 1):
            here = draft[row]
            reaches[row] = _widest_reach(
                distance(draft[row - 1], here), distance(here, draft[row + 1])
            )
            is_sound &= reaches[row] > NARROWEST_BLEND or not trial
        if not is_sound or _price(draft, rows, limits, work) > price - LEAST_GAIN:
            continue
        for row in range(moved - 1, moved + 1 if trial else 0):
            is_sound = is_sound and move_is_free(handle, draft[row], draft[row + 1])
        if is_sound:
            for row in range(1, rows - 1):
                reaches[row] = _free_reach(handle, draft, row, reaches[row], work[5])
            drafted = _price(draft, rows, limits, work)
            if drafted < price:
                copy_rows(path, 0, draft, 0, rows)
                count, price = rows, drafted
        if count == 2:
            break
    return count, price


@inner
def _change(path: JointPath, count: int, row: int, limits: Array, random: Table) -> int:
    """Shake the corner at `row`, move it outwards or merge it with the next. Count the rows."""
    kind = draw(random)
    bulge = 1.0
    if kind < MERGING and row < count - 2:
        interpolate(path[row], path[row], path[row + 1], draw(random))
        copy_rows(path, row + 1, path, row + 2, count - row - 2)
        count -= 1
        bulge += draw(random)
    elif kind > 1 - BULGING:
        bulge += 0.5 * draw(random) ** 2 - 0.1
    shake = SHAKE * draw(random) ** 2
    behind = distance(path[row - 1], path[row])
    share = behind / (behind + distance(path[row], path[row + 1]))
    for j in range(path.shape[1]):
        chord = path[row - 1, j] + share * (path[row + 1, j] - path[row - 1, j])
        value = chord + bulge * (path[row, j] - chord) + shake * jitter(random)
        path[row, j] = min(max(value, limits[0, j]), limits[1, j])
    return count


@inner
def _free_reach(handle: Handle, path: JointPath, row: int, reach: float, work: Array) -> float:
    """Narrow the blend at `row`, as `blend` does, until its chords are free."""
    behind, ahead = distance(path[row - 1], path[row]), distance(path[row], path[row + 1])
    while reach > NARROWEST_BLEND:
        chord = 0
        while chord < CHORDS:
            for end in range(2):  # by de Casteljau's rule, and from the middle on
                share = ((chord + CHORDS // 2) % CHORDS + end) / CHORDS
                interpolate(work[2], path[row], path[row - 1], (1 - share) * reach / behind)
                interpolate(work[3], path[row], path[row + 1], share * reach / ahead)
                interpolate(work[end], work[2], work[3], share)
            if verdict(handle, work[0], work[1], BLEND_CLEARANCE) != FREE:
                break
            chord += 1
        if chord == CHORDS:
            break
        reach *= NARROWING
    return reach


@inner
def _price(path: JointPath, count: int, limits: Array, work: Any) -> float:
    """Time `path`, with the blends in `work`, within the velocity and acceleration limits."""
    reaches, grid, x, terms, lines, _ = work
    reaches[0] = reaches[count - 1] = grid[0] = travel = 0.0
    point = 0
    for piece in range(2 * count - 3):  # straight pieces and blends in turn
        row = piece // 2  # it begins on the edge from here, and ends on the edge from `later`
        later = row + piece % 2
        before, after = distance(path[row], path[row + 1]), distance(path[later], path[later + 1])
        span = 2 * reaches[later] if piece % 2 else before - reaches[row] - reaches[row + 1]
        for step in range(piece > 0 and piece % 2 == 0, STEPS + 1):  # a blend has both its ends
            point = piece * STEPS + step
            grid[point] = grid[piece * STEPS] + span * step / STEPS
            slowness = square = 0.0
            for j in range(path.shape[1]):
                tangent = (path[row + 1, j] - path[row, j]) / before
                turn = (path[later + 1, j] - path[later, j]) / after - tangent
                tangent += turn * step / STEPS
                terms[point, j, 0] = tangent / limits[3, j]
                terms[point, j, 1] = turn / (span * limits[3, j])
                slowness = max(slowness, abs(tangent) / limits[2, j])
                square += tangent * tangent
            x[point] = 1 / (slowness * slowness + 1e-6)
            travel += math.sqrt(square) * span / STEPS if step else 0.0
    seconds = quickest(grid[: point + 1], terms, x, lines)
    return seconds + TRAVEL_PRICE * travel + CORNER_PRICE * (count - 2)
