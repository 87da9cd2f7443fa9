"""The follower against a stand-in move_group, over real ROS 2. It needs moveit_msgs."""

import time

import arm_samples as samples
import pytest

moveit_msgs = pytest.importorskip("moveit_msgs.msg", reason="moveit_msgs is not installed")


def test_the_world_of_move_group_is_followed():
    import rclpy
    from moveit_msgs.srv import GetPlanningScene
    from rclpy.executors import SingleThreadedExecutor
    from shape_msgs.msg import SolidPrimitive

    from cmax_ros.ros.planner.planning_scene import SceneFollower

    context, scene, seen = rclpy.Context(), moveit_msgs.PlanningScene(), []
    rclpy.init(context=context)
    node = rclpy.create_node("scene_test", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    answer = GetPlanningScene.Response
    node.create_service(GetPlanningScene, "/t/get_planning_scene", lambda *_: answer(scene=scene))
    changes = node.create_publisher(moveit_msgs.PlanningScene, "/t/monitored_planning_scene", 1)
    SceneFollower(node, samples.robot("panda"), seen.append, namespace="/t")

    def wait_for(count):
        deadline = time.monotonic() + 30
        while len(seen) < count and time.monotonic() < deadline:
            executor.spin_once(timeout_sec=0.1)

    try:
        wait_for(1)
        box = moveit_msgs.CollisionObject(id="crate")
        box.header.frame_id, box.pose.position.x = "panda_link0", 0.5
        box.primitives = [SolidPrimitive(type=SolidPrimitive.BOX, dimensions=[0.1, 0.2, 0.3])]
        scene.world.collision_objects = [box]
        changes.publish(moveit_msgs.PlanningScene(is_diff=True, world=scene.world))
        wait_for(2)
    finally:
        rclpy.shutdown(context=context)
    [(), (crate,)] = seen
    assert (crate.name, crate.size.tolist(), crate.pose[0, 3]) == ("crate", [0.1, 0.2, 0.3], 0.5)
