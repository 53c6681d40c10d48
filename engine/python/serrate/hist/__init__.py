"""Histograms of several axes, written as in the package hist, with lazy fills and exact sums.

>>> h = sr.hist.Hist.new.Reg(2, 0, 100, name="pt").StrCat([], name="sample", growth=True).Weight()
>>> h.fill(pt=[[20, 70], [], [55]], sample="data", weight=[0.5, 1, 2])[:, "data"].values().tolist()
[0.5, 2.5]
"""

from serrate.hist import axis as axis
from serrate.hist import storage as storage
from serrate.hist._hist import Hist as Hist

__all__ = ["Hist", "axis", "storage"]
