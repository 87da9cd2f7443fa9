"""The covering spheres, against the meshes they cover and against PyBullet."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from arm_samples import random_joints, robot
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.kernels.layout import SKIN
from cmax_ros.arm.collision.tables.spheres import cover, cut_and_cover, fit
from cmax_ros.arm.exact.bodies import load_body, load_shape, pybullet
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.scenario import load_scenario


def points_within(vertices, random):
    """Corners, and points on edges, on faces and inside."""
    corners = vertices[random.integers(len(vertices), size=(3000, 4))]
    weights = random.dirichlet([0.3] * 4, 3000)
    return np.vstack([vertices, np.einsum("kc,kcx->kx", weights, corners)])


def depths(points, centres, radii):
    return (radii - np.linalg.norm(points[:, None] - centres, axis=2)).max(axis=1)


@pytest.mark.parametrize("name", ["panda", "six", "xarm7", "gen3"])
def test_every_point_of_every_link_is_covered_with_its_skin(name):
    arm, random = robot(name), np.random.default_rng(0)
    spheres = fit(arm)
    for index, link in enumerate(arm.links()):
        own = spheres.link == index
        assert (spheres.joint[own] == link.joint).all()
        for shape in link.shapes:
            points = points_within(hulls(shape)[0][0], random)
            assert depths(points, spheres.centres[own], spheres.radii[own]).min() > SKIN - 1e-7


@pytest.mark.parametrize("size", [(1, 1, 1), (2, 0.01, 0.01), (0.5, 0.5, 1e-5), (1e-3, 1e-3, 1e-3)])
def test_odd_solids_are_covered_and_cores_stay_inside(size):
    random = np.random.default_rng(1)
    vertices = random.random((40, 3)) * size
    balls, planes = cover(vertices), ConvexHull(vertices).equations
    assert np.array_equal(balls, cut_and_cover(vertices))
    assert depths(points_within(vertices, random), balls[:, :3], balls[:, 3]).min() > SKIN - 1e-7
    heights = (balls[:, :3] @ planes[:, :3].T + planes[:, 3]).max(axis=1)
    assert (heights + balls[:, 4] < SKIN + 1e-6).all()


def bullet_contacts(cell, configurations):
    """Yield a row and the names of two solids, for each overlap that PyBullet finds."""
    arm, client = cell.robot, pybullet.connect(pybullet.DIRECT)
    body = load_body(client, arm, self_collision=True)
    links = {body.links[link.name]: link for link in arm.links()}
    scene = [each for shape in cell.obstacles for each in load_shape(client, shape)]
    [part] = load_shape(client, cell.part.at(np.eye(4)))
    pybullet.changeDynamics(part, -1, mass=1.0, physicsClientId=client)
    for index, link in links.items():
        others = [(part, -1, link.name not in arm.touch_links)]
        others += [(each, -1, link.joint >= 0) for each in scene]
        others += [(body.id, k, {link.name, b.name} not in arm.disabled) for k, b in links.items()]
        for other, other_link, tested in others:
            pybullet.setCollisionFilterPair(body.id, other, index, other_link, tested, client)
    for each in scene:
        pybullet.setCollisionFilterPair(part, each, -1, -1, True, client)
    names = {(body.id, index): link.name for index, link in links.items()} | {(part, -1): "part"}
    names |= {(each, -1): shape.name for each, shape in zip(scene, cell.obstacles, strict=True)}
    tools = arm.tool_pose(configurations)
    places = zip(tools[:, :3, 3], Rotation.from_matrix(tools[:, :3, :3]).as_quat(), strict=True)
    for row, (q, place) in enumerate(zip(configurations[..., None].tolist(), places, strict=True)):
        pybullet.resetJointStatesMultiDof(body.id, body.arm, q, physicsClientId=client)
        pybullet.resetBasePositionAndOrientation(part, *place, client)
        pybullet.performCollisionDetection(client)
        contacts = pybullet.getContactPoints(physicsClientId=client)
        for a, b, link_a, link_b in {point[1:5] for point in contacts if point[8] < 0}:
            # A contact point can outlive its contact, so each is measured afresh.
            if pybullet.getClosestPoints(a, b, 0.0, link_a, link_b, physicsClientId=client):
                yield row, names[a, link_a], names[b, link_b]
    pybullet.disconnect(client)


def test_no_mesh_collision_is_missed_in_100_000_configurations():
    cell = load_scenario("heavy_4").cell
    arm, configurations = cell.robot, random_joints(cell.robot, 100_000)
    collisions = defaultdict(set)
    for row, *pair in bullet_contacts(cell, configurations):
        collisions[frozenset(pair)].add(row)
    colliding = list(set().union(*collisions.values()))
    free = Checker(arm, cell.obstacles, cell.part, clearance=0.0).free_each(configurations)
    assert not free[colliding].any()
    assert (~free).sum() - len(colliding) < 300  # nor does it refuse much that is free

    spheres, boxes = fit(arm), {shape.name: shape for shape in cell.obstacles}
    table = np.column_stack([spheres.centres, spheres.radii])
    balls = {k.name: (k.joint, table[spheres.link == i]) for i, k in enumerate(arm.links())}
    balls["part"] = 6, cover(hulls(cell.part.at(arm.chain.tool))[0][0])

    def placed(name, rows):
        joint, own = balls[name]
        frames = arm.frames(configurations[rows])[:, joint] if joint >= 0 else np.eye(4)[None]
        return own[:, :3] @ frames[:, :3, :3].swapaxes(1, 2) + frames[:, None, :3, 3], own[:, 3]

    seen = Counter()
    for pair, rows in collisions.items():
        one, other = sorted(pair, key=lambda name: name in boxes)
        centres, radii = placed(one, list(rows))
        if other in boxes:  # none is turned
            outside = np.abs(centres - boxes[other].pose[:3, 3]) - boxes[other].size / 2
            gaps = np.linalg.norm(np.maximum(outside, 0), axis=2)
        else:
            others, their_radii = placed(other, list(rows))
            apart = np.linalg.norm(centres[:, :, None] - others[:, None], axis=3)
            gaps = (apart - their_radii).min(axis=2)
        assert ((gaps - radii).min(axis=1) < 0).all(), pair
        seen["part" if "part" in pair else "scene" if other in boxes else "self"] += len(rows)
    assert min(seen[kind] for kind in ("self", "scene", "part")) > 1000
