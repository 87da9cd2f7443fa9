"""The planner, executor and simulator nodes, and a client."""
