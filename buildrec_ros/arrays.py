"""Array type aliases."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
Image: TypeAlias = NDArray[Any]
"""8-bit pixels: height x width x 3 in BGR order, or height x width for grey."""
