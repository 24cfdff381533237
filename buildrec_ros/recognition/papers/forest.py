"""Extremely randomized trees, grown by scikit-learn and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array

LEAF = -1


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees. Each asks whether the byte at `pixel` is above `threshold`.

    `branches[i]` are the nodes for no and yes. A leaf has LEAF, and then the owner of its sample.
    """

    roots: Array
    pixel: Array
    threshold: Array
    branches: Array

    @classmethod
    def grow(cls, samples: Array, owners: Array, count: int) -> "Forest":
        """Split on a random pixel at a random level, with no score, until leaves have one owner."""
        from sklearn.tree import ExtraTreeRegressor  # slow to import, and only building needs it

        values = np.asfortranarray(samples, np.float32)
        roots, pixels, thresholds, branches = [0], [], [], []
        for seed in range(count):
            # A classifier would hold a count for every owner in every node.
            grown = ExtraTreeRegressor(max_features=1, random_state=seed)
            tree = grown.fit(values, owners.astype(float), check_input=False).tree_
            children = np.c_[tree.children_left, tree.children_right] + roots[-1]
            leaves = tree.apply(values)
            children[leaves, 0], children[leaves, 1] = LEAF, owners
            roots.append(roots[-1] + tree.node_count)
            pixels.append(tree.feature.clip(0).astype(np.uint16))
            thresholds.append(tree.threshold.clip(0).astype(np.uint8))
            branches.append(children.astype(np.int32))
        return cls(np.array(roots[:-1]), *map(np.concatenate, (pixels, thresholds, branches)))

    def votes(self, samples: Array) -> Array:
        """The owner that each tree names for each sample."""
        nodes = np.tile(self.roots, len(samples))
        moving = np.arange(len(nodes))
        while len(moving := moving[self.branches[nodes[moving], 0] != LEAF]):
            at = nodes[moving]
            is_above = samples[moving // len(self.roots), self.pixel[at]] > self.threshold[at]
            nodes[moving] = self.branches[at, is_above.astype(int)]
        return self.branches[nodes, 1].reshape(len(samples), -1)
