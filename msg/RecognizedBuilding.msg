# The answer for one frame. Unless the node is the localiser, all but `belief` judge it alone.

string RECOGNIZED="recognized"
string UNKNOWN="unknown"
string AMBIGUOUS="ambiguous"
string BAD_IMAGE="bad_image"

std_msgs/Header header  # the image's
string status           # one of the constants above
string reason           # why the status is not RECOGNIZED

string landmark_id  # empty unless RECOGNIZED, as are the name and the location
string landmark_name
bool has_location
geometry_msgs/Point location  # of the landmark, in map_frame

float64 posterior            # of the best candidate
float64 unknown_probability  # that the frame shows none of the landmarks
Candidate[] candidates       # best first
string matched_view          # the best candidate's view

bool has_relative_pose
RelativePose relative_pose

string map_frame  # the frame of the database's poses
bool has_place
Place place
bool has_camera_pose
geometry_msgs/PoseWithCovariance camera_pose  # the optical frame in map_frame
bool has_base_pose
geometry_msgs/PoseWithCovariance base_pose  # the robot's base in map_frame
string pose_reason                          # why there is no base_pose

Belief belief

float64 time_ms  # from decoded pixels to this answer
