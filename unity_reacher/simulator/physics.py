"""The Unity Reacher's physics: two links, two universal joints and a goal that circles.

Link A is the upper arm and link B the lower, with the hand. Both have mass 1.
Arms are stored in blocks of LANES, field by field, so that one instruction serves a block.
"""

from typing import NamedTuple

import numpy as np

from ..compiling import compiled
from .algebra import (
    Mat4,
    Rows,
    Vec3,
    Vec4,
    affine,
    along,
    along4,
    axes,
    combine,
    cross,
    dot,
    gram,
    inlined,
    inverse,
    product,
    project,
    scaled,
    transposed,
    turned,
    use_wide_vectors,
)

TICKS, DT = 4, 0.02
GRAVITY = (0.0, -9.81, 0.0)
TORQUE, DRAG, MAX_SPIN = 150.0, 0.05, 7.0
INERTIA_A, INERTIA_B = (2.7507353, 0.1220588), (3.8589187, 0.2568182)  # across, along
CENTRE_B = 16 / 11  # from B's position to its centre of mass, along its y
HALF_LINK = 3.0
SHOULDER, SHOULDER_TO_A = (0.0, 0.02, 0.0), 4.02
GOAL_ORBIT, GOAL_HEIGHT = 8.0, -1.0
TICK_REWARD = np.float32(0.01)  # Unity adds rewards in single precision

# An arm's fields are its 33 observations, then the goal's turn in a tick, the action, the reward.
A, B, GOAL, GOAL_SPEED, OBSERVED = 0, 13, 26, 32, 33
TURN_COS, TURN_SIN, ACTION, PAID, FIELDS = 33, 34, 35, 39, 40
LANES = 8

ZERO = (0.0, 0.0, 0.0, 0.0)
ONE_MASS = ((1.0, 0.0, 0.0, 0.0), (0.0, 1.0, 0.0, 0.0), (0.0, 0.0, 1.0, 0.0), ZERO)
TWO_MASSES = ((2.0, 0.0, 0.0, 0.0), (0.0, 2.0, 0.0, 0.0), (0.0, 0.0, 2.0, 0.0), ZERO)


class Motion(NamedTuple):
    """The velocity and angular velocity of each link."""

    va: Vec3
    wa: Vec3
    vb: Vec3
    wb: Vec3


class Joints(NamedTuple):
    """All that stays fixed within a tick. A joint has four rows: a point, and a right angle."""

    shoulder: Rows  # how each row depends on A's angular velocity
    elbow_a: Rows
    elbow_b: Rows
    shoulder_spin: Rows  # the angular velocity that a unit impulse on each row gives
    elbow_a_spin: Rows
    elbow_b_spin: Rows
    shoulder_mass: Mat4  # the impulse that changes a joint's rows by one unit
    elbow_mass: Mat4
    to_shoulder: Mat4  # the impulse with which one joint answers an impulse on the other
    to_elbow: Mat4
    sweep: Mat4  # from the shoulder's impulse to the same, a sweep later
    two_sweeps: Mat4


@inlined
def spin(inertia: tuple[float, float], y: Vec3, impulse: Vec3) -> Vec3:
    """Apply the inverse inertia of a link whose long axis is y."""
    across, lengthwise = 1 / inertia[0], 1 / inertia[1]
    return along(scaled(across, impulse), (lengthwise - across) * dot(y, impulse), y)


@inlined
def joint_rows(inertia: tuple[float, float], y: Vec3, lever: Vec3, axis: Vec3) -> tuple[Rows, Rows]:
    """A joint's rows on one link, and the spin that a unit impulse on each gives that link."""
    a, b, c = (0.0, lever[2], -lever[1]), (-lever[2], 0.0, lever[0]), (lever[1], -lever[0], 0.0)
    spins = spin(inertia, y, a), spin(inertia, y, b), spin(inertia, y, c), spin(inertia, y, axis)
    return (a, b, c, axis), spins


@inlined
def link_joints(
    ya: Vec3, yb: Vec3, lever_s: Vec3, lever_b: Vec3, axis_s: Vec3, axis_e: Vec3
) -> Joints:
    s, s_spin = joint_rows(INERTIA_A, ya, lever_s, axis_s)
    ea, ea_spin = joint_rows(INERTIA_A, ya, scaled(HALF_LINK, ya), axis_e)
    eb, eb_spin = joint_rows(INERTIA_B, yb, lever_b, axis_e)
    s_mass = inverse(gram(ONE_MASS, s, s_spin))
    e_mass = inverse(gram(gram(TWO_MASSES, ea, ea_spin), eb, eb_spin))
    coupling = gram(ONE_MASS, ea, s_spin)
    to_s, to_e = product(s_mass, transposed(coupling)), product(e_mass, coupling)
    sweep = product(to_s, to_e)
    twice = product(sweep, sweep)
    return Joints(s, ea, eb, s_spin, ea_spin, eb_spin, s_mass, e_mass, to_s, to_e, sweep, twice)


@inlined
def twelve_sweeps(j: Joints, m: Motion, shoulder_error: Vec4, elbow_error: Vec4) -> Motion:
    """Solve the elbow, then the shoulder, twelve times over, for J v = -error / dt."""
    gap = along(m.va, -1.0, m.vb)
    e_rate = project((gap[0], gap[1], gap[2], 0.0), j.elbow_a, m.wa)
    e_rate = project(e_rate, j.elbow_b, scaled(-1.0, m.wb))
    s_rate = project((-m.va[0], -m.va[1], -m.va[2], 0.0), j.shoulder, scaled(-1.0, m.wa))
    e_alone = affine(ZERO, j.elbow_mass, along4(e_rate, -1 / DT, elbow_error))
    s_alone = affine(ZERO, j.shoulder_mass, along4(s_rate, -1 / DT, shoulder_error))

    # Sweeps are linear in the total impulses e and s, so the middle ten go two at a time.
    first = affine(s_alone, j.to_shoulder, e_alone)
    second = affine(first, j.sweep, first)
    s = affine(second, j.two_sweeps, first)
    s = affine(second, j.two_sweeps, s)
    s = affine(second, j.two_sweeps, s)
    s = affine(second, j.two_sweeps, s)
    s = affine(second, j.two_sweeps, s)
    e = affine(e_alone, j.to_elbow, s)
    s = affine(s_alone, j.to_shoulder, e)

    return Motion(
        along(along(m.va, 1.0, (s[0], s[1], s[2])), -1.0, (e[0], e[1], e[2])),
        along(along(m.wa, 1.0, combine(j.shoulder_spin, s)), -1.0, combine(j.elbow_a_spin, e)),
        along(m.vb, 1.0, (e[0], e[1], e[2])),
        along(m.wb, 1.0, combine(j.elbow_b_spin, e)),
    )


@inlined
def driven(inertia: tuple[float, float], y: Vec3, w: Vec3, about_x: float, about_z: float) -> Vec3:
    """A link's angular velocity after a tick of torque and drag, capped."""
    w = along(w, DT * TORQUE, spin(inertia, y, (about_x, 0.0, about_z)))
    w = scaled(1 - DRAG * DT, w)
    return scaled(MAX_SPIN / max(dot(w, w) ** 0.5, MAX_SPIN), w)


@inlined
def read3(block: np.ndarray, field: int, lane: int) -> Vec3:
    at = field * LANES + lane
    return block[at], block[at + LANES], block[at + 2 * LANES]


@inlined
def read4(block: np.ndarray, field: int, lane: int) -> Vec4:
    x, y, z = read3(block, field, lane)
    return x, y, z, block[(field + 3) * LANES + lane]


@inlined
def write3(block: np.ndarray, field: int, lane: int, v: Vec3) -> None:
    at = field * LANES + lane
    block[at], block[at + LANES], block[at + 2 * LANES] = v


@inlined
def write_link(block: np.ndarray, at: int, lane: int, p: Vec3, q: Vec4, w: Vec3, v: Vec3) -> None:
    write3(block, at, lane, p)
    write3(block, at + 3, lane, (q[0], q[1], q[2]))
    block[(at + 6) * LANES + lane] = q[3]
    write3(block, at + 7, lane, w)
    write3(block, at + 10, lane, v)


@inlined
def tick(block: np.ndarray, reach: float) -> None:
    """Advance a block of arms by DT.

    It must be inlined. Otherwise numba keeps two copies, which round differently, and runs one
    after compiling and the other from its cache.
    """
    use_wide_vectors()  # type: ignore[call-arg]
    for i in range(LANES):
        pa, qa = read3(block, A, i), read4(block, A + 3, i)
        pb, qb = read3(block, B, i), read4(block, B + 3, i)
        (xa, ya, za), (_, yb, zb) = axes(qa), axes(qb)

        # The goal moves, and pays if it touches the hand.
        x, height, z = read3(block, GOAL, i)
        cos, sin = block[TURN_COS * LANES + i], block[TURN_SIN * LANES + i]
        goal = (x * cos + z * sin, height, z * cos - x * sin)
        write3(block, GOAL, i, goal)
        miss = along(along(pb, HALF_LINK, yb), -1.0, goal)
        block[PAID * LANES + i] += 1.0 if dot(miss, miss) < reach * reach else 0.0

        # Torques and gravity act on each link as if it were free.
        action = read4(block, ACTION, i)
        free = Motion(
            along(read3(block, A + 10, i), DT, GRAVITY),
            driven(INERTIA_A, ya, read3(block, A + 7, i), action[0], action[1]),
            along(read3(block, B + 10, i), DT, GRAVITY),
            driven(INERTIA_B, yb, read3(block, B + 7, i), action[2], action[3]),
        )

        # The joints pull them together: once to move them, once more for the velocities kept.
        elbow, centre = along(pa, HALF_LINK, ya), along(pb, CENTRE_B, yb)
        lever_s, lever_b = along(SHOULDER, -1.0, pa), along(elbow, -1.0, centre)
        joints = link_joints(ya, yb, lever_s, lever_b, cross(za, (1.0, 0.0, 0.0)), cross(zb, xa))
        s = along(along(pa, -SHOULDER_TO_A, ya), -1.0, SHOULDER)
        e = along(along(pb, -HALF_LINK, yb), -1.0, elbow)
        move = twelve_sweeps(
            joints, free, (s[0], s[1], s[2], za[0]), (e[0], e[1], e[2], dot(zb, xa))
        )
        kept = twelve_sweeps(joints, move, ZERO, ZERO)

        qa, qb = turned(qa, scaled(DT, move.wa)), turned(qb, scaled(DT, move.wb))
        pb = along(along(centre, DT, move.vb), -CENTRE_B, axes(qb)[1])
        write_link(block, A, i, along(pa, DT, move.va), qa, kept.wa, kept.va)
        write_link(block, B, i, pb, qb, kept.wb, kept.vb)


@compiled(nogil=True)
def step(
    blocks: np.ndarray, actions: np.ndarray, reach: float, seen: np.ndarray, rewards: np.ndarray
) -> bool:
    """Hold each arm's action for TICKS, and fill `seen` and `rewards`.

    Returns False, having changed nothing, if an action is not finite.
    """
    for value in actions.flat:
        if not np.isfinite(value):
            return False
    for index in range(len(blocks)):
        block, first = blocks[index], index * LANES
        lanes = min(LANES, len(actions) - first)
        for i in range(lanes):
            block[PAID * LANES + i] = 0.0
            for k in range(4):
                block[(ACTION + k) * LANES + i] = min(max(actions[first + i, k], -1.0), 1.0)
        for _ in range(TICKS):
            tick(block, reach)
        for i in range(lanes):
            rewards[first + i] = np.float32(block[PAID * LANES + i]) * TICK_REWARD
            row = seen[first + i]
            for k in range(OBSERVED):
                row[k] = block[k * LANES + i]
    return True


def at_rest(angles: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """Observations of hanging arms, for goals at these angles and speeds, in degrees."""
    seen = np.zeros((len(angles), OBSERVED))
    down = (1, 0, 0, -4.371139e-8)
    seen[:, A : A + 7], seen[:, B : B + 7] = (0, -4, 0, *down), (0, -10, 0, *down)
    seen[:, GOAL] = GOAL_ORBIT * np.sin(np.radians(angles))
    seen[:, GOAL + 1] = GOAL_HEIGHT
    seen[:, GOAL + 2] = GOAL_ORBIT * np.cos(np.radians(angles))
    seen[:, GOAL + 3 : GOAL_SPEED] = (0, 1, 0)
    seen[:, GOAL_SPEED] = speeds
    return seen


def pack(observations: np.ndarray) -> np.ndarray:
    """Blocks for `step`. An observation is the whole state; spare lanes repeat real arms."""
    count = -(-len(observations) // LANES)
    arms = np.zeros((count * LANES, FIELDS))
    arms[:, :OBSERVED] = np.resize(observations, (len(arms), OBSERVED))
    turn = np.radians(arms[:, GOAL_SPEED])
    arms[:, TURN_COS], arms[:, TURN_SIN] = np.cos(turn), np.sin(turn)
    return arms.reshape(count, LANES, FIELDS).transpose(0, 2, 1).reshape(count, -1).copy()
