"""What the first paper's localized colour adds to the default method's shortlist, on city."""

import numpy as np

from benchmarks.datasets import city_queries, city_references, percent, print_table
from buildrec_ros.database.container import Column
from buildrec_ros.features.local import frame_features
from buildrec_ros.features.papers.colour import chi_squared, indexing_vector
from buildrec_ros.recognition.cascade import describe_view
from buildrec_ros.recognition.words import WordIndex, build_word_index

COLOUR_WEIGHTS = 0, 0.05, 0.1, 0.2, 0.5, 1000
LENGTHS = 1, 5, 20


def main() -> None:
    references = city_references()
    landmarks = np.array([photo.landmark for photo in references])
    features = [describe_view(photo.load()) for photo in references]
    words = WordIndex(build_word_index(Column(len(features), features.__getitem__)))
    colours = np.array([indexing_vector(photo.load()) for photo in references])
    places = []
    for query in filter(lambda photo: photo.landmark, city_queries()):
        image = query.load()
        views, votes = words.shortlist(frame_features(image))
        by_words = np.full(len(references), np.log(votes.min() / 2))
        by_words[views] = np.log(votes)
        distance = chi_squared(indexing_vector(image), colours)
        by_colour = (distance.mean() - distance) / (distance.std() + 1e-9)
        orders = (np.argsort(-by_words - weight * by_colour) for weight in COLOUR_WEIGHTS)
        lists = (list(dict.fromkeys(landmarks[order])) for order in orders)
        places.append([each.index(query.landmark) for each in lists])
    rows = (
        [weight, *(percent(np.mean(column < length)) for length in LENGTHS)]
        for weight, column in zip(COLOUR_WEIGHTS, np.transpose(places), strict=True)
    )
    print_table(["Weight of localized colour", *(f"In the first {n}" for n in LENGTHS)], rows)


if __name__ == "__main__":
    main()
