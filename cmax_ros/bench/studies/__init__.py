"""Studies from the rest of the thesis and from model-based reinforcement learning."""
