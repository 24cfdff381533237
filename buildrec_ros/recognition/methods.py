"""The methods by name. Each is imported only when it is used."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any

from buildrec_ros.errors import InputError
from buildrec_ros.recognition.method import Method

DEFAULT_METHOD = "hierarchical"
METHODS = {
    "hierarchical": "hierarchical.Hierarchical",
    "learned": "learned.Learned",
    "paper": "papers.paper.Paper",
    "vocabulary-tree": "papers.vocabulary_tree.VocabularyTree",
    "extra-trees": "papers.extra_trees.ExtraTrees",
    "mean-color": "papers.baselines.MeanColor",
    "histogram": "papers.baselines.Histogram",
    "knn": "papers.knn.NearestNeighbours",
}
BOOLEANS = {"true": True, "false": False}


def create_method(name: str, options: Mapping[str, Any]) -> Method[Any]:
    """The named method. Option values may be given as text."""
    if name not in METHODS:
        raise InputError(f"there is no method '{name}': choose from {', '.join(METHODS)}")
    module, class_name = METHODS[name].rsplit(".", 1)
    method_type: type[Method[Any]] = getattr(import_module(f"{__package__}.{module}"), class_name)
    defaults = {option.name: option.default for option in fields(method_type.options_type)}
    values = {}
    for key, value in options.items():
        if key not in defaults:
            known = ", ".join(defaults) or "none"
            raise InputError(f"method {name} has no option '{key}'; its options: {known}")
        kind: type = type(defaults[key])
        try:
            values[key] = BOOLEANS[str(value).lower()] if kind is bool else kind(value)
        except (KeyError, ValueError):
            raise InputError(
                f"option {key} takes a value like {defaults[key]}, not '{value}'"
            ) from None
    return method_type(method_type.options_type(**values))
