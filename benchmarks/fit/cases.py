"""What the cascade finds for queries whose truth is known, in maps of many kinds and sizes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import FOLDS
from benchmarks.robustness import altered_by, drive_routes, with_body
from benchmarks.streets_data import WRONG_M, streets
from buildrec_ros.arrays import Array, Image
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.features.local import working_copy
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.recognition.neighbours import SAME_PLACE_M
from buildrec_ros.simulation import DUSK, NOON, OVERCAST, Street, distractors, drive

PLACE_FRAMES, IN_SIGHT = 8, 8  # of walk
SHORT_ROUTES, SHORT_ROUTE_M, STRANGERS = 24, (15, 50), 25


@dataclass(frozen=True)
class Query:
    """`off_m` is how far each view of the database is from the truth: 0 or infinite by a label.

    `fold` is that of its building or district. `known`: the database shows it.
    """

    photo: Photo
    off_m: Array
    known: bool
    fold: int = -1
    held_out: bool = False
    on_street: bool = False


@dataclass(frozen=True)
class Case:
    """A row of evidence for each candidate, and how far off each is."""

    evidence: Array
    off_m: Array
    known: bool
    fold: int
    held_out: bool
    on_street: bool

    def for_fitting(self) -> tuple[Array, int]:
        """The wrong candidates and the best right one, and its row or -1. Doubtful ones go."""
        wrong, right = self.evidence[self.off_m > WRONG_M], self.evidence[self.off_m < SAME_PLACE_M]
        return np.vstack([wrong, right[:1]]), len(wrong) if len(right) else -1


def examine(database: Database, queries: Iterable[Query]) -> Iterator[Case]:
    method = create_method(database.method, {})
    rank = method.ranker(method.model(database))
    for query in queries:
        if found := rank(query.photo.load()).hypotheses:
            evidence, off_m = (
                np.array([h.evidence for h in found]),
                query.off_m[[h.view for h in found]],
            )
            yield Case(evidence, off_m, query.known, query.fold, query.held_out, query.on_street)


def labelled(
    method: str, references: Iterable[Photo], shown: Iterable[tuple[Photo, Collection[str]]]
) -> Iterator[Case]:
    """Queries come with the landmarks that they show."""
    unposed = [replace(photo, camera=None, map_from_camera=None) for photo in references]

    def query(photo: Photo, landmarks: Collection[str]) -> Query:
        is_shown = np.array([view.landmark in landmarks for view in unposed])
        fold = datasets.folds_by_building([photo])[0]
        return Query(photo, np.where(is_shown, 0, np.inf), is_shown.any(), fold)

    return examine(datasets.database_of(unposed, method), (query(*each) for each in shown))


def city(method: str) -> Iterator[Case]:
    queries = datasets.city_queries() + datasets.gate_photos()[0]
    return labelled(method, datasets.city_references(), [(q, [q.landmark or ""]) for q in queries])


def city_quarters(method: str) -> Iterator[Case]:
    """Most queries meet only other buildings here, which shows how far look-alikes get."""
    references = datasets.city_references()
    landmarks = np.random.default_rng(1).permutation(sorted({p.landmark for p in references}))
    shown = [(query, datasets.in_view(query)) for query in datasets.city_queries()]
    for quarter in np.array_split(landmarks, 4):
        yield from labelled(method, [p for p in references if p.landmark in quarter], shown)


def single_landmarks(method: str) -> Iterator[Case]:
    """Databases of one landmark, which have no rivals."""
    references, queries = datasets.city_references(), datasets.city_queries()
    random = np.random.default_rng(2)
    for landmark in sorted({photo.landmark for photo in references})[::2]:
        asked = [*(q for q in queries if q.landmark == landmark), *random.choice(queries, 5)]
        views = [photo for photo in references if photo.landmark == landmark]
        yield from labelled(method, views, [(query, datasets.in_view(query)) for query in asked])


def strips(method: str) -> Iterator[Case]:
    """A third of every photograph is the same picture."""
    photos = datasets.city_references(), datasets.city_queries() + datasets.gate_photos()[0]
    references, queries = (altered_by(with_body, each) for each in photos)
    return labelled(method, references, [(query, datasets.in_view(query)) for query in queries])


def posters(method: str) -> Iterator[Case]:
    """Unknown buildings that carry a small piece of a known one, as a poster would."""
    references, random = datasets.city_references()[::6], np.random.default_rng(0)

    def with_poster(photo: Photo, source: Photo) -> Image:
        image, poster = working_copy(photo.load()).copy(), working_copy(source.load())
        side = random.integers(60, 110)
        (y, x), (v, u) = (random.integers(np.subtract(i.shape[:2], side)) for i in (image, poster))
        image[y : y + side, x : x + side] = poster[v : v + side, u : u + side]
        return image

    pairs = zip(datasets.gate_photos()[0][::2], 4 * references, strict=False)
    queries = [(replace(p, load=partial(with_poster, p, source)), ()) for p, source in pairs]
    return labelled(method, references, queries)


def walks(method: str) -> Iterator[Case]:
    """One camera on one day, where neighbouring places overlap. Each half is mapped in turn."""
    views, queries = datasets.walk_photos("day_right"), datasets.walk_photos("day_left")
    for mapped in (range(50), range(50, 100)):
        pieces = [replace(views[i], landmark=str(i // PLACE_FRAMES)) for i in mapped]
        shown = [
            (query, {str(j // PLACE_FRAMES) for j in range(i - IN_SIGHT, i + IN_SIGHT + 1)})
            for i, query in enumerate(queries)
            if i in mapped or min(abs(i - j) for j in mapped) > 2 * IN_SIGHT
        ]
        yield from labelled(method, pieces, shown)


def rendered(method: str) -> Iterator[Case]:
    """These buildings are far more alike than city's."""
    for seed, light in enumerate(3 * (OVERCAST, NOON, DUSK), 1):
        street = Street(seed, known=6, unknown=8)
        shots = ((shot.photo, shot.visible) for shot in drive(street, step_m=4, light=light))
        yield from labelled(method, street.references().photos, shots)


def rendered_fronts(method: str) -> Iterator[Case]:
    """Such buildings seen whole, where even strangers line up with the views."""
    for seed, known in enumerate((4, 8, 16, 8), 1):
        photos = list(distractors(40, views=2, seed=seed).photos)
        views = photos[: 2 * known : 2]
        asked = photos[1 : 2 * known : 2] + photos[2 * known :]
        yield from labelled(method, views, [(each, [each.landmark]) for each in asked])


def rendered_singles(method: str) -> Iterator[Case]:
    """Databases of one such landmark, or of one view, among its look-alikes."""
    for seed, light in enumerate((DUSK, OVERCAST, DUSK, NOON), 21):
        street = Street(seed, known=6, unknown=6)
        shots = list(drive(street, step_m=7, light=light))
        shown = [(replace(each.photo, load=cache(each.photo.load)), each.visible) for each in shots]
        singles = [each for each in street.known if each not in street.twins]
        for count, building in zip((3, 1, 3, 1), singles, strict=False):
            views = [p for p in street.references().photos if p.landmark == building.id][:count]
            turns = np.random.default_rng(seed).uniform(-25, 25, 4)
            poses = [street.view_of(building, 12, turn) for turn in turns]
            near = [Photo(building.id, partial(street.render, pose, light)) for pose in poses]
            asked = shown + [(each, [building.id]) for each in near]
            # With a street's higher prior, the weights must explain these strangers away.
            yield from (replace(case, on_street=True) for case in labelled(method, views, asked))


def whole_streets(method: str) -> Iterator[Case]:
    data = streets()
    return _on_streets(method, np.arange(data.references), range(data.references, len(data.names)))


def short_routes(method: str) -> Iterator[Case]:
    """Maps of 30 to 100 m of a street, with the queries from there and some from elsewhere."""
    data, random = streets(), np.random.default_rng(0)
    for middle in random.choice(data.references, SHORT_ROUTES, replace=False):
        near = np.flatnonzero(data.distances(middle) < random.uniform(*SHORT_ROUTE_M))
        queries = [*near[near >= data.references][:STRANGERS]]
        queries += [*random.integers(data.references, len(data.names), STRANGERS)]
        yield from _on_streets(method, near[near < data.references], queries)


def short_drives(method: str) -> Iterator[Case]:
    """Such maps from one camera on one day, whose streets all look alike."""
    for views, near, far in drive_routes():
        route = np.array([view.map_from_camera.translation for view in views])
        off_m = [np.linalg.norm(route - p.map_from_camera.translation, axis=1) for p in near + far]
        queries = zip(near + far, off_m, strict=True)
        yield from examine(
            datasets.database_of(views, method),
            (Query(photo, off, off.min() < WRONG_M, on_street=True) for photo, off in queries),
        )


def _on_streets(method: str, views: Array, queries: Sequence[int]) -> Iterator[Case]:
    data = streets()

    def query(index: int) -> Query:
        known, fold = data.alike(index)[views].any(), data.district[index] % FOLDS
        off_m = data.distances(index)[views]
        return Query(data.photo(index), off_m, known, fold, data.held_out[index], True)

    return examine(data.database(views, method), map(query, queries))


KINDS: dict[str, Callable[[str], Iterator[Case]]] = {
    "city": city,
    "streets": whole_streets,
    "quarters of city": city_quarters,
    "one landmark": single_landmarks,
    "short routes": short_routes,
    "short drives": short_drives,
    "strips": strips,
    "walk": walks,
    "posters": posters,
    "rendered": rendered,
    "rendered, whole": rendered_fronts,
    "rendered, one landmark": rendered_singles,
}
