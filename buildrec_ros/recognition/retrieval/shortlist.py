"""Stage 1's answer, and which of its views are worth a look next."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.recognition.neighbours import Neighbours

# Shares of the best score, from which a view may win, may upset a sure answer, or gets its place
# as many looks as the best one.
FAINT_SHARE, RIVAL_SHARE, CLOSE_SHARE = 0.2, 0.4, 0.6
# A building's right view stands out of the usual scores. Along a street it often does not.
PROMINENCE, USUAL_RANK = 2.0, 20
# The places that are examined, and the views of each. A doubt along a route is worth more.
USUAL_LIMITS, ROUTE_LIMITS = (5, 3), (8, 5)
MAX_LOOKS = 16
LOOKS_AT_ONCE = 2  # however many cores there are, so that answers do not depend on them
EXPECTED_PLACES = 3


@dataclass(frozen=True)
class Shortlist:
    """Views, best first, with their stage-1 scores and `Evidence.summary`."""

    views: Array
    scores: Array
    summaries: Array

    @cached_property
    def shares(self) -> Array:
        return np.asarray(self.scores / self.scores.max(initial=1e-9))

    def first_looks(self, neighbours: Neighbours, expected: Sequence[int]) -> list[int]:
        """The ranks of a view of each expected place, and of the best until there are two places.

        The second shows what chance gives, however faint it is.
        """
        wanted, ranks = np.flatnonzero(np.isin(self.views, expected)).tolist(), list[int]()
        for candidates, count in (wanted, EXPECTED_PLACES), (range(len(self.views)), LOOKS_AT_ONCE):
            for rank in candidates:
                if len(ranks) < count and not any(
                    neighbours.same_place(self.views[each], self.views[rank]) for each in ranks
                ):
                    ranks.append(rank)
        return ranks

    def next_looks(
        self, neighbours: Neighbours, seen: Sequence[int], places: Sequence[int], is_sure: bool
    ) -> list[int]:
        """The ranks of views of new places, and of more of the best place and its close rivals.

        `seen` are the views examined so far, and `places` the best of each place, best first.
        """
        seen, places, ranks = list(seen), list(places), list[int]()
        noise = PROMINENCE * self.scores[USUAL_RANK:].max(initial=0)
        for rank in np.flatnonzero(self.shares >= (RIVAL_SHARE if is_sure else FAINT_SHARE)):
            view = int(self.views[rank])
            if len(ranks) == LOOKS_AT_ONCE or len(seen) >= MAX_LOOKS:
                break
            is_on_route = neighbours.is_on_route(view)
            is_worth_it = self.scores[rank] >= noise or is_on_route or neighbours.is_one_route
            if view in seen or not is_worth_it:
                continue
            max_places, looks = ROUTE_LIMITS if is_on_route and not is_sure else USUAL_LIMITS
            place = next((each for each in places if neighbours.same_place(each, view)), None)
            if place is None:
                is_due = len(places) < max_places
                places += [view] * is_due
            elif sum(neighbours.same_place(place, each) for each in seen) >= looks:
                is_due = False
            elif place == places[0]:
                is_due = not is_sure or neighbours.in_stretch(place)
            else:
                is_due = self.shares[rank] >= CLOSE_SHARE
            if is_due:
                ranks.append(int(rank))
                seen.append(view)
        return ranks
