"""Apply a node's remapping rules to its driver's names, which hidden nodes then use as given."""

from rclpy.node import Node

from cmax_ros.errors import InputError
from cmax_ros.execution.profile import Profile
from cmax_ros.ros.isolation import check_name, executor_link, renamed

SEND_GOAL = "/_action/send_goal"  # by which an action is remapped the long way


def remapped(profile: Profile, node: Node, fixed: bool) -> Profile:
    """Return `profile` as `node`'s rules rename it. Raise InputError if that is unsafe.

    A simulation ignores a rule that would take a name out of its own `sim/`; with `fixed`, any.
    """
    link = f"{executor_link(profile)}/execute"
    if _target(node, link):  # a simulation's planner could otherwise be given a real executor
        raise InputError(f"{link} joins the planner to its executor, and cannot be remapped")

    def rename(name: str) -> str:
        target = _target(node, name)
        if target is None:
            return name
        if profile.real:
            check_name(target, True, f"the remapping of {name}")
            return target
        inside = target.removeprefix(f"{node.get_namespace()}/")
        if inside.startswith("sim/") and not fixed:
            return inside
        node.get_logger().warning(f"Not remapping the simulator's {name} to {target}")
        return name

    return renamed(profile, rename)


def _target(node: Node, name: str) -> str | None:
    """Return the full name to which a topic, service or action is remapped, if it is."""
    targets = (
        node.resolve_topic_name(name),
        node.resolve_service_name(name),
        node.resolve_service_name(name + SEND_GOAL).removesuffix(SEND_GOAL),
    )
    unmapped = node.resolve_topic_name(name, only_expand=True)
    return next((target for target in targets if target != unmapped), None)
