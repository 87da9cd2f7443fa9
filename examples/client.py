"""Send goals to a simulated cell, follow their feedback, and cancel one.

Start the nodes, then run this in a second terminal:

    cmax launch cycles:=0
    python examples/client.py
"""

from cmax_ros.ros.client import Target, connect

with connect(simulation_only=True) as client:
    goal = client.pick_place(cycles=2)
    for feedback in goal.feedback():
        print(f"cycle {feedback.cycle}: {feedback.phase}, {feedback.failed_motions} failed motions")
    report = goal.result()
    print("done" if report.success else report.error)
    for finding in report.diagnosis:
        print(finding.text)

    above_the_feeder = Target(position=(0.28, 0.37, 0.3), yaw=0.97)
    print("moved:", client.move_to(above_the_feeder).result().success)

    goal = client.pick_place(cycles=100)
    goal.poll()  # it has begun
    goal.cancel()
    print(goal.result().error)
