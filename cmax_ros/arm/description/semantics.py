"""Choose the arm's joints and its last link, from an SRDF group or from the URDF's shape."""

import re
from itertools import product
from xml.etree.ElementTree import Element

from cmax_ros.arm.description.tree import Joint, Tree
from cmax_ros.errors import InputError
from cmax_ros.files import unknown

MAX_JOINTS = 12

LinkPairs = frozenset[frozenset[str]]


def select_arm(
    tree: Tree, srdf: Element | None, group: str | None, tool: str | None
) -> tuple[list[Joint], str]:
    """Return the arm's joints, base first, and the link at its end.

    Raises:
        InputError: A name is unknown, or the joints are no serial arm that we can plan for.
    """
    if tool is not None and tool not in tree.bodies:
        raise unknown("tool link", tool, tree.bodies)
    if srdf is None and group is not None:
        raise InputError(f"group '{group}' needs an srdf file to define it")
    if srdf is not None and (group is not None or srdf.find("group") is not None):
        joints, tip = _from_group(tree, srdf, group, tool)
    else:
        tip = tool or _trunk_end(tree, tree.root)
        joints = [joint for joint in tree.path(tip) if joint.moves]
    _check_serial(tree, joints, tool or tip)
    passive = {tag.get("name") for tag in ([] if srdf is None else srdf.iter("passive_joint"))}
    for joint in joints:
        if joint.name in passive:
            raise InputError(
                f"the SRDF calls {joint.name} passive, and every joint of an arm must be driven; "
                "set group to one without it"
            )
    return joints, tool or tip


def collision_pairs(tree: Tree, srdf: Element | None) -> tuple[LinkPairs, LinkPairs]:
    """Return the pairs of links whose collisions the SRDF switches off, and those it insists on."""
    if srdf is None:
        return frozenset(), frozenset()

    def listed(tag: str) -> set[frozenset[str]]:
        return {frozenset((e.get("link1", ""), e.get("link2", ""))) for e in srdf.findall(tag)}

    exempt = {tag.get("link", "") for tag in srdf.findall("disable_default_collisions")}
    by_default = {frozenset(pair) for pair in product(exempt & set(tree.bodies), tree.bodies)}
    enabled = listed("enable_collisions") - listed("disable_collisions")  # MoveIt's order
    disabled = (by_default - enabled) | listed("disable_collisions")
    return frozenset(pair for pair in disabled if len(pair) == 2), frozenset(enabled)


def noting_mobile_base(tree: Tree, srdf: Element | None) -> Tree:
    """Return `tree` with a caveat if the SRDF lets the base move, since we hold it still."""
    for tag in [] if srdf is None else srdf.findall("virtual_joint"):
        if tag.get("type") in ("planar", "floating"):
            text = f"virtual joint {tag.get('name')} is {tag.get('type')}"
            tree = tree.noting("base", f"{text}; the base must stay still during a task")
    return tree


def _from_group(
    tree: Tree, srdf: Element, name: str | None, tool: str | None
) -> tuple[list[Joint], str]:
    groups = {each.get("name", ""): each for each in srdf.findall("group")}
    if name is not None and name not in groups:
        raise unknown("group", name, groups)
    members = {each: _members(tree, groups, each) for each in (groups if name is None else [name])}
    # A group that includes the hand stops at the wrist.
    arms = {each: _arm_part(tree, joints, tool) for each, joints in members.items()}
    if tool is not None and name is None:
        arms = {
            each: arm for each, arm in arms.items() if arm and {*arm} <= {*tree.path(tool)}
        } or arms
    name = max(arms, key=lambda each: (len(arms[each]), -len(members[each])))
    arm = arms[name]
    for each in arms:  # a group that has lost its joints may have been the arm
        if len(arm) < 3 and not members[each]:
            _check_names(tree, groups[each])
    if not arm:
        raise InputError(f"group '{name}' is no serial arm; the groups are: {', '.join(groups)}")
    if any(len(other) == len(arm) and other != arm for other in arms.values()):
        raise InputError(f"the SRDF has several arms; set group to one of: {', '.join(groups)}")
    named = [each.get("tip_link") for each in groups[name].findall("chain")]
    named += [each.get("parent_link") for each in srdf.findall("end_effector")]
    named += [joint.child for joint in reversed(tree.path(_trunk_end(tree, arm[-1].child)))]
    rigid = rigid_links(tree, arm[-1].child)
    return arm, next(link for link in named if link is not None and link in rigid)


def _check_names(tree: Tree, group: Element) -> None:
    for member in group:
        known = tree.joints if member.tag == "joint" else tree.bodies
        keys = {"joint": ["name"], "link": ["name"], "chain": ["base_link", "tip_link"]}
        for key in keys.get(member.tag, []):
            if member.get(key) not in known:
                kind = "joint" if member.tag == "joint" else "link"
                raise InputError(
                    f"the SRDF's group '{group.get('name')}' names {kind} '{member.get(key)}', "
                    f"which the URDF lacks; set robot.srdf to this robot's own, or use "
                    f"robot: {{urdf: ...}} without one. Its {kind}s are: {', '.join(known)}"
                )


def rigid_links(tree: Tree, link: str) -> list[str]:
    """Return `link` and the links that it carries through fixed joints alone."""
    depth = len(tree.path(link))
    return [each for each in tree.below(link) if not any(j.moves for j in tree.path(each)[depth:])]


def _members(tree: Tree, groups: dict[str, Element], name: str) -> list[Joint]:
    """Return a group's moving joints. Names that the URDF lacks are skipped, as MoveIt does."""
    names: set[str | None] = set()
    included = [name]
    for current in included:
        for member in groups[current]:
            own = member.get("name", "")
            if member.tag == "group" and own in groups and own not in included:
                included.append(own)
            elif member.tag == "joint":
                names.add(own)
            elif member.tag == "link":
                names.update(joint.name for joint in tree.path(own)[-1:])
            elif member.tag == "chain":
                above = tree.path(member.get("base_link", ""))
                names.update(j.name for j in tree.path(member.get("tip_link", ""))[len(above) :])
    return [joint for joint in tree.joints.values() if joint.moves and joint.name in names]


def _arm_part(tree: Tree, joints: list[Joint], tool: str | None) -> list[Joint]:
    trunk = tree.path(_trunk_end(tree, joints[0].parent, joints)) if joints else []
    trunk += tree.path(tool) if tool else []
    return [joint for joint in joints if joint in trunk]


def _trunk_end(tree: Tree, link: str, within: list[Joint] | None = None) -> str:
    """Follow the tree from `link` until it forks into fingers, comes to a jaw, or ends."""
    children: dict[str, list[Joint]] = {name: [] for name in tree.bodies}
    depth: dict[Joint, int] = {}  # the most moving joints on one way down
    for joint in reversed(list(tree.joints.values())):
        depth[joint] = joint.moves + max((depth[j] for j in children[joint.child]), default=0)
        children[joint.parent].insert(0, joint)

    while branches := children[link]:
        moving = [joint for joint in branches if depth[joint]]
        if len(moving) > 1:  # fingers, unless one way down is a whole arm
            long = [joint for joint in moving if depth[joint] > 2]
            moving = [j for j in long if not within or within[-1].child in tree.below(j.child)]
            if len(moving) != 1:
                break
        if moving and depth[moving[0]] <= 2 and _is_jaw(moving[0]):
            break
        if not moving:
            ranks = [_tool_rank(tree, joint) for joint in branches]
            if ranks.count(max(ranks)) > 1:  # fingers that the URDF holds still
                break
            moving = [branches[ranks.index(max(ranks))]]
        link = moving[0].child
    return link


def _is_jaw(joint: Joint) -> bool:
    """One moving jaw is shaped like one more joint of the arm, so only its name can tell."""
    grips = re.search("gripper|finger|jaw|claw", joint.name, re.I)
    grips = grips or re.search("finger|jaw", joint.child, re.I)
    turns = re.search("wrist|roll|pitch|yaw|rot|base|_to_", joint.name, re.I)
    return bool(joint.moves and grips and not turns)


def _tool_rank(tree: Tree, joint: Joint) -> tuple[bool, int]:
    links = tree.below(joint.child)
    return any(word in link.lower() for link in links for word in ("tcp", "tool")), len(links)


def _check_serial(tree: Tree, joints: list[Joint], tool: str) -> None:
    if not 0 < len(joints) <= MAX_JOINTS:
        raise InputError(
            f"{len(joints)} joints move link {tool}, and an arm has 1 to {MAX_JOINTS}; "
            "set tool to the link at the arm's end"
        )
    rigid = rigid_links(tree, joints[-1].child)
    if tool not in rigid:
        raise InputError(
            f"tool link '{tool}' is not fixed to the arm's last joint, {joints[-1].name}; "
            f"choose from: {', '.join(rigid)}"
        )
    names = {joint.name for joint in joints}
    path = tree.path(tool)
    for joint in path[path.index(joints[0]) :]:
        if joint.kind in ("floating", "planar"):
            raise InputError(
                f"joint {joint.name} is {joint.kind}, and lies within the arm; "
                "an arm's joints are revolute, continuous, prismatic or fixed"
            )
    for joint in path:
        if joint.mimic and (joint.name in names or tree.driver(joint).name in names):
            raise InputError(
                f"joint {joint.name} mimics {joint.mimic.leader} between the base and the tool; "
                "an arm's own joints must be independent"
            )
