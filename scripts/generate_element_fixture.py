"""Writes a model that holds every numeric element type in every encoding, beside what NumPy makes of it.

The tensor `TYPE/ENCODING` must decode to the numbers in the float64 tensor `TYPE/expected`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

FIXTURE = Path(__file__).parent.parent / "tests/fixtures/onnx/elements.onnx"


def samples(dtype: np.dtype[Any]) -> NDArray[Any]:
    """Every code of a narrow type and random ones of a wide one, with a zero to make the count odd."""
    if dtype == np.bool_:
        return np.array([True, False, True])
    if dtype.itemsize == 1:
        bits = ml_dtypes.iinfo(dtype).bits if "int" in dtype.name else ml_dtypes.finfo(dtype).bits
        return np.array([*range(2**bits), 0], np.uint8).view(dtype)
    values = np.random.default_rng(0).integers(0, 256, 33 * dtype.itemsize, np.uint8).view(dtype)
    return np.where(np.isnan(values), np.zeros_like(values), values)


def listed(name: str, code: int, values: NDArray[Any]) -> TensorProto:
    if values.itemsize > 1 or not values.dtype.name.startswith("float8"):
        return helper.make_tensor(name, code, values.shape, values)
    # make_tensor would round infinities to the largest finite number.
    return TensorProto(name=name, data_type=code, dims=values.shape, int32_data=values.view(np.uint8).tolist())


def tensors(code: int) -> Iterator[TensorProto]:
    values = samples(helper.tensor_dtype_to_np_dtype(code))
    name = values.dtype.name
    yield numpy_helper.from_array(values, f"{name}/raw")
    yield listed(f"{name}/listed", code, values)
    numbers = values.astype(np.complex128).view(np.float64) if values.dtype.kind == "c" else values.astype(np.float64)
    yield numpy_helper.from_array(numbers, f"{name}/expected")


def main() -> None:
    codes = sorted(set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING})
    with np.errstate(invalid="ignore"):
        weights = [tensor for code in codes for tensor in tensors(code)]
    onnx.save(helper.make_model(helper.make_graph([], "elements", [], [], weights)), FIXTURE)


if __name__ == "__main__":
    main()
