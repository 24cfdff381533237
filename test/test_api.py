import buildrec_ros
from buildrec_ros import api


def test_every_public_name_is_reached_from_the_package():
    assert all(getattr(buildrec_ros, name) is getattr(api, name) for name in api.__all__)
    assert not hasattr(buildrec_ros, "anything_else")


def test_one_view_of_one_building_is_a_database(street_folder, street_queries, tmp_path):
    view = sorted((street_folder / "bakery").iterdir())[1]
    source = buildrec_ros.open_references(view, buildrec_ros.SourceOptions(landmark="bakery"))
    assert buildrec_ros.build_database(source, tmp_path / "a.db").views == 1
    recognizer = buildrec_ros.Recognizer(tmp_path / "a.db")
    known, unknown = (
        recognizer.recognize_photo(buildrec_ros.open_photo(street_queries.with_name(name)))
        for name in ("0.png", "5.png")
    )
    assert (known.landmark.id, unknown.status) == ("bakery", buildrec_ros.Status.UNKNOWN)
