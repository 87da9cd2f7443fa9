"""Choose the arm's joints and its last link, from an SRDF group or from the URDF's shape."""

from xml.etree.ElementTree import Element

from cmax_ros.arm.description.tree import Joint, Tree
from cmax_ros.errors import InputError
from cmax_ros.files import unknown

MAX_JOINTS = 12


def select_arm(
    tree: Tree, srdf: Element | None, group: str | None, tool: str | None
) -> tuple[list[Joint], str]:
    """Return the arm's joints, base first, and the link at its end."""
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
    return joints, tool or tip


def disabled_pairs(srdf: Element | None) -> set[frozenset[str]]:
    """Return the pairs of links whose collisions the SRDF switches off."""
    tags = [] if srdf is None else srdf.findall("disable_collisions")
    pairs = {frozenset((tag.get("link1", ""), tag.get("link2", ""))) for tag in tags}
    return {pair for pair in pairs if len(pair) == 2}


def _from_group(
    tree: Tree, srdf: Element, name: str | None, tool: str | None
) -> tuple[list[Joint], str]:
    groups = {each.get("name", ""): each for each in srdf.findall("group")}
    if name is not None and name not in groups:
        raise unknown("group", name, groups)
    members = {each: _members(tree, groups, each) for each in ([name] if name else groups)}
    # A group that includes the hand stops at the wrist.
    arms = {each: _arm_part(tree, joints) for each, joints in members.items()}
    if tool is not None and name is None:
        arms = {
            each: arm for each, arm in arms.items() if arm and {*arm} <= {*tree.path(tool)}
        } or arms
    name = max(arms, key=lambda each: (len(arms[each]), -len(members[each])))
    arm = arms[name]
    if not arm:
        raise InputError(f"group '{name}' is no serial arm; the groups are: {', '.join(groups)}")
    if any(len(other) == len(arm) and other != arm for other in arms.values()):
        raise InputError(f"the SRDF has several arms; set group to one of: {', '.join(groups)}")
    named = [each.get("tip_link") for each in groups[name].findall("chain")]
    named += [each.get("parent_link") for each in srdf.findall("end_effector")]
    rigid = rigid_links(tree, arm[-1].child)
    return arm, next((link for link in named if link in rigid), _trunk_end(tree, arm[-1].child))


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


def _arm_part(tree: Tree, joints: list[Joint]) -> list[Joint]:
    trunk = tree.path(_trunk_end(tree, joints[0].parent, joints)) if joints else []
    return [joint for joint in joints if joint in trunk]


def _trunk_end(tree: Tree, link: str, within: list[Joint] | None = None) -> str:
    """Follow the tree from `link` until it forks into fingers, or ends."""

    def depth(joint: Joint) -> int:  # the most moving joints on one way down
        return joint.moves + max(map(depth, children(joint.child)), default=0)

    def children(parent: str) -> list[Joint]:
        return [joint for joint in tree.joints.values() if joint.parent == parent]

    while branches := children(link):
        moving = [joint for joint in branches if depth(joint)]
        if len(moving) > 1:  # fingers, unless one way down is a whole arm
            long = [joint for joint in moving if depth(joint) > 2]
            moving = [j for j in long if not within or within[-1].child in tree.below(j.child)]
            if len(moving) != 1:
                break
        ranks = [_tool_rank(tree, joint) for joint in branches]
        if not moving and ranks.count(max(ranks)) > 1:  # fingers that the URDF holds still
            break
        link = (moving[0] if moving else branches[ranks.index(max(ranks))]).child
    return link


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
    for joint in tree.path(tool):
        if joint.mimic and (joint.name in names or joint.mimic.leader in names):
            raise InputError(
                f"joint {joint.name} mimics {joint.mimic.leader} between the base and the tool; "
                "an arm's own joints must be independent"
            )
