# Where the camera stood, to some metres, from where the views that it matches were taken.

geometry_msgs/Point position  # in map_frame
float64 latitude              # NaN unless the map is on the Earth, as is the longitude
float64 longitude
float64 heading               # of the optical axis, in degrees clockwise from north, or NaN
float64 error_m               # a standard deviation
float64 probability
