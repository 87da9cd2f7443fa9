# One attempt at a straight joint-space edge. Joints are in rad (m if prismatic), base first.

float64[] start
float64[] predicted  # where the model said that the arm would end
float64[] observed   # where it was measured: at the end or, after a miss, once it had backed off
float64 error        # the largest joint error: when a miss stopped the arm, or else at the end
bool loaded          # whether the arm held a part
float64 load         # that part's declared mass in kg, or 0
bool incorrect       # whether the model was wrong about this edge
string verdict       # "arrived", or what stopped the arm: "error", "contact" or "reflex"
