# What the recent frames say together.

string landmark_id           # empty unless the probability reaches the threshold
float64 probability          # of the likeliest landmark
float64 unknown_probability  # that the robot is at none of the landmarks
