"""Start the planner and the executor, with the simulator or for a real driver."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.files import parse
from cmax_ros.paths import shipped
from cmax_ros.ros.isolation import select_profile
from cmax_ros.ros.nodes import Arguments, NodeSpec, define_nodes
from launch import LaunchContext, LaunchDescription


def generate_launch_description() -> LaunchDescription:
    """Declare every field of `Arguments`. Empty stands for one that was not given."""
    declared = [
        DeclareLaunchArgument(
            name, default_value="", description=f"{field.description} [{field.default}]"
        )
        for name, field in Arguments.model_fields.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def start(context: LaunchContext) -> list[Node]:
    """Return the nodes that the arguments ask for."""
    values = context.launch_configurations
    given = {name: values[name] for name in Arguments.model_fields if values[name]}
    arguments = parse(Arguments, given, "launch arguments")
    specs = define_nodes(arguments)
    nodes = [
        Node(
            package="cmax_ros",
            executable=f"cmax_{spec.name}",
            namespace=spec.namespace,
            parameters=[{key: exact(value) for key, value in spec.parameters.items()}],
            additional_env=spec.environment,
            output="screen",
            sigterm_timeout="15",  # time for the planner to stop an arm whose executor has died
            on_exit=Shutdown(),
        )
        for spec in specs
    ]
    return [*nodes, rviz(specs[0])] if arguments.rviz else nodes


def exact(value: object) -> ParameterValue:
    """Keep text as text: launch would otherwise read it as YAML."""
    return ParameterValue(value, value_type=type(value))


def rviz(planner: NodeSpec) -> Node:
    """Return RViz, looking at the simulator's or the driver's own topics."""
    chosen = planner.parameters
    profile = select_profile(chosen.get("driver", "sim"), chosen.get("simulate", False))
    simulated = [] if profile.real else ["tf", "tf_static", "clock"]
    options = ["--display-config", str(shipped("config/cmax.rviz"))]
    if not chosen.get("robot_from_topic"):
        options += ["--fixed-frame", load_scenario(chosen.get("scenario")).cell.robot.base]
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=planner.namespace,
        arguments=options,
        parameters=[{"use_sim_time": not profile.real}],
        remappings=[
            ("robot_description", profile.robot_description),
            *((f"/{topic}", f"sim/{topic}") for topic in simulated),
        ],
        additional_env=planner.environment,
    )
