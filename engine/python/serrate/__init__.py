"""Ragged, nested arrays with Awkward Array's names, and the same bits on every backend.

>>> import serrate as sr
>>> sr.sum(sr.Array([[1, 2, 3], [], [4, 5]]), axis=1).to_list()
[6, 0, 9]
"""

from math import inf as inf
from math import nan as nan
from math import pi as pi
from typing import Any as _Any

from serrate import _core, _histogram  # noqa: F401 (adds methods)
from serrate import corrections as corrections
from serrate import errors as errors
from serrate import hist as hist
from serrate import random as random
from serrate import str as str
from serrate import types as types
from serrate import vectors as vectors
from serrate._array import copy as copy
from serrate._array import from_iter as from_iter
from serrate._array import to_list as to_list
from serrate._array import type as type
from serrate._backends import BackendInfo as BackendInfo
from serrate._backends import MemoryUse as MemoryUse
from serrate._backends import backend as backend
from serrate._backends import backends as backends
from serrate._backends import default_backend as default_backend
from serrate._backends import load_plugin as load_plugin
from serrate._backends import memory_use as memory_use
from serrate._backends import to_backend as to_backend
from serrate._behaviors import _context, _dispatch  # noqa: F401 (_core calls _dispatch)
from serrate._behaviors._labels import with_named_axis as with_named_axis
from serrate._behaviors._labels import without_named_axis as without_named_axis
from serrate._behaviors._overloads import mixin_class as mixin_class
from serrate._behaviors._overloads import mixin_class_method as mixin_class_method
from serrate._builder import ArrayBuilder as ArrayBuilder
from serrate._cancellation import CancellationToken as CancellationToken
from serrate._cancellation import cancellation_scope as cancellation_scope
from serrate._core import ArgumentError as ArgumentError
from serrate._core import Array as Array
from serrate._core import BackendError as BackendError
from serrate._core import CancelledError as CancelledError
from serrate._core import Histogram as Histogram
from serrate._core import Record as Record
from serrate._core import Total as Total
from serrate._explain import Explanation as Explanation
from serrate._explain import explain as explain
from serrate._histogram import total as total
from serrate._interchange import _builder_numba, _guests, _numpy_dispatch  # noqa: F401 (adds methods)
from serrate._interchange._arrow import from_arrow as from_arrow
from serrate._interchange._arrow import from_arrow_schema as from_arrow_schema
from serrate._interchange._arrow import to_arrow as to_arrow
from serrate._interchange._arrow import to_arrow_table as to_arrow_table
from serrate._interchange._buffers import from_awkward as from_awkward
from serrate._interchange._buffers import from_buffers as from_buffers
from serrate._interchange._buffers import to_awkward as to_awkward
from serrate._interchange._buffers import to_buffers as to_buffers
from serrate._interchange._dataframe import to_dataframe as to_dataframe
from serrate._interchange._dlpack import from_dlpack as from_dlpack
from serrate._interchange._numpy import from_numpy as from_numpy
from serrate._interchange._numpy import to_numpy as to_numpy
from serrate._io import from_feather as from_feather
from serrate._io import from_json as from_json
from serrate._io import from_parquet as from_parquet
from serrate._io import to_feather as to_feather
from serrate._io import to_json as to_json
from serrate._io import to_parquet as to_parquet
from serrate._io import to_parquet_row_groups as to_parquet_row_groups
from serrate._operations import *  # noqa: F403
from serrate._results import digest as digest
from serrate._results import materialize as materialize
from serrate._results import plan as plan
from serrate._results import query as query
from serrate._root import from_root as from_root
from serrate._root._writing import to_root as to_root
from serrate._stream import stream as stream

__version__ = _core.version
newaxis = None
behavior: dict[_Any, _Any] = {}
# `from serrate import *` must not hide Python's own random, str and types, nor the package hist.
globals()["__all__"] = [name for name in globals() if name[0] != "_" and name not in ("hist", "random", "str", "types")]


def __getattr__(name: _Any) -> object:
    if name in ("contents", "forms", "index", "record", "to_layout", "transform", "from_avro_file"):
        raise _context.refuse_layouts(f"module 'serrate' has no attribute {name!r}")
    raise AttributeError(f"module 'serrate' has no attribute {name!r}")
