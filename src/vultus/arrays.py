"""Names for the array types that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
# (height, width, 3) RGB or (height, width) grey, uint8. OpenCV's stubs do not keep the element type.
Pixels: TypeAlias = NDArray[Any]
