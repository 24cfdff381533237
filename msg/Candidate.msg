# A landmark that the frame may show.

string landmark_id
float64 posterior
bool verified  # its matches agree on one geometry
string view    # its best view, named as in the database's source
