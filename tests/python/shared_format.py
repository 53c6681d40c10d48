"""Writes Awkward arrays and results in the format of the case files, and runs them through serrate-cases."""

import json
import math

import awkward as ak
import numpy as np


def plain(value):
    if isinstance(value, np.ndarray):
        return [plain(item) for item in value] if value.ndim else plain(value[()])
    if isinstance(value, np.datetime64 | np.timedelta64):
        return int(value.astype(np.int64))
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, complex):
        return {"real": plain(value.real), "imag": plain(value.imag)}
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple | bytes) else value


def as_ticks(array):
    """Python's datetimes cannot hold every unit."""

    def convert(layout, **_):
        if layout.is_numpy and layout.dtype.kind in "mM":
            return ak.contents.NumpyArray(np.asarray(layout.data).astype(np.int64))
        return None

    return ak.transform(convert, array, return_value="original")


def to_input(array):
    form, length, buffers = ak.to_buffers(array)
    flat = {name: plain(np.asarray(buffer).reshape(-1)) for name, buffer in buffers.items()}
    return {"form": form.to_dict(), "length": length, "buffers": flat}


def to_expectation(result):
    if isinstance(result, list | tuple):
        return {"items": [to_expectation(item) for item in result]}
    if isinstance(result, ak.Array):
        return {"type": str(result.type), "value": plain(as_ticks(result).tolist())}
    if isinstance(result, ak.Record):
        return {"value": plain(as_ticks(ak.Array(result.layout.array))[result.layout.at].tolist())}
    return {"value": plain(result)}


def run_cases(request, serrate, backends, cases, folder):
    folder = request.config.getoption("write_cases") or folder
    file = folder / f"{request.node.name.removeprefix('test_')}.jsonl"
    file.write_text("".join(json.dumps({"id": str(number), **case}) + "\n" for number, case in enumerate(cases)))
    report = serrate.output(file, *(f"--backend={name}" for name in backends), program="serrate-cases")
    assert report.startswith(f"{len(cases)} passed")
