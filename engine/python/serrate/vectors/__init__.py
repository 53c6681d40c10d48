"""The classes that records named Vector2D to Momentum4D have, with nothing to register.

>>> muons = sr.zip({"px": [3, 3], "py": [4, -4], "pz": [0, 0], "mass": [0, 0]}, with_name="Momentum4D")
>>> muons.pt.to_list(), float((muons[0] + muons[1]).mass)
([5.0, 5.0], 8.0)

Records of another name get the same from a mixin class that derives from one of these.
"""

from serrate import _core
from serrate._behaviors import _context
from serrate.vectors._mixins import Momentum2D, Momentum3D, Momentum4D, Vector2D, Vector3D, Vector4D

__all__ = ["Momentum2D", "Momentum3D", "Momentum4D", "Vector2D", "Vector3D", "Vector4D"]

_context.BUILT_IN.update(
    ((name, base), type(name + base.__name__, (globals()[name], base), {"__module__": __name__}))
    for name in __all__
    for base in (_core.Array, _core.Record)
)
