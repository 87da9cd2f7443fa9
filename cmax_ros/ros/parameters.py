"""Declare a node's ROS parameters from a pydantic model, and read them back through it."""

from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from cmax_ros.files import Model, parse
from cmax_ros.ros.settings import is_parameter, meant_for


def given_parameters(node: Node, model: type[Model]) -> dict[str, Any]:
    """Return those of `node`'s parameters that are for `model`. It must declare its overrides.

    A `/**:` section of a parameter file also brings it those of every other node.
    """
    given = {name: each.value for name, each in node.get_parameters_by_prefix("").items()}
    own = meant_for(model, given)
    strange = [name for name in given if not (name in own or is_parameter(name) or "." in name)]
    if strange:
        node.get_logger().warning(f"Ignoring unknown parameters: {', '.join(strange)}")
    return own


def declare(node: Node, model: type[Model], values: dict[str, Any]) -> Model:
    """Check `values`, then publish every setting as a read-only parameter."""
    settings = parse(model, values, f"{node.get_name()} parameters")
    for name, schema in model.model_json_schema()["properties"].items():
        value = getattr(settings, name)
        if value is None:
            continue
        descriptor = ParameterDescriptor(description=schema["description"], read_only=True)
        low = schema.get("minimum", schema.get("exclusiveMinimum"))
        high = schema.get("maximum")
        if high is not None and schema["type"] == "integer":
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
        elif high is not None:
            span = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [span]
        if node.has_parameter(name):
            node.undeclare_parameter(name)
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    return settings
