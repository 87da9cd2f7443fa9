# The transitions about which the model was wrong.

string[] joint_names
uint32 total_count
Transition[] entries  # the newest 1,000, oldest first
