# The camera in the optical frame of a view of the database. It has no scale.

string view
geometry_msgs/Quaternion orientation
geometry_msgs/Vector3 direction  # unit vector to the camera, or zero if the camera only turned
