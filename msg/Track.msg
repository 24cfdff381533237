# Where the robot is, by all that it has seen.

string TRACKING="tracking"  # this frame confirms the pose
string COASTING="coasting"  # an earlier pose is carried on, and its covariance grows
string LOST="lost"          # there is no pose, and map to odom is not broadcast

std_msgs/Header header  # the pose's time, and the map's frame
string state            # one of the constants above
string reason           # why the state is not TRACKING
float64 probability     # that the robot is at this place and no other

geometry_msgs/PoseWithCovariance pose  # the base in the map, unless LOST
float64 latitude                       # NaN if LOST or the map is not on the Earth
float64 longitude
