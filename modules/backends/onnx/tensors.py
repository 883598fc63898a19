"""A graph's constants. Large ones go straight to a file, so a conversion needs little memory."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np


def stored_tensor(name: str, array: np.ndarray, weights: BinaryIO, least: int, alignment: int) -> Any:
    """A tensor that holds `array`, or from `least` bytes up, points to its copy in the file `weights`."""
    from onnx import TensorProto, helper, numpy_helper  # slow to import, and needed only for a conversion

    if array.nbytes < least:
        return numpy_helper.from_array(array, name)
    weights.write(bytes(-weights.tell() % alignment))  # the runtime maps only what starts on a page boundary
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
    place = {"location": Path(weights.name).name, "offset": weights.tell(), "length": array.nbytes}
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))
    weights.write(np.ascontiguousarray(array).data)
    return tensor
