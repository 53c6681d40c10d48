"""The behaviors of NanoAOD's collections, under coffea's names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from serrate._behaviors._overloads import mixin_class
from serrate._core import names_of, operations
from serrate._root._references import RANK, Origin, follow
from serrate.vectors import Momentum2D, Momentum4D

BEHAVIOR: dict[Any, Any] = {}
named = mixin_class(BEHAVIOR)


class _Relation:
    """A property that leads to other objects. A stored field of its name comes first."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, objects: Any, owner: type | None = None) -> Any:
        if objects is None:
            return self
        if self._name in objects.fields:
            return objects[self._name]
        return self._follow(objects, f"{names_of(objects)[1]}.{self._name}")

    def _follow(self, objects: Any, purpose: str) -> Any:
        raise NotImplementedError


class _Match(_Relation):
    """The object that an index branch names, or None. Several branches give a list."""

    def __init__(self, target: str, *indexes: str) -> None:
        self._target, self._indexes = target, list(indexes)

    def _follow(self, objects: Any, purpose: str) -> Any:
        def look_up(origin: Origin, rows: Any, *indexes: Any) -> Any:
            target = origin.collection(self._target, purpose)
            positions = [target.position(rows, index) for index in indexes]
            if len(positions) == 1:
                return target.at(positions[0])
            in_turn = operations["flatten"](operations["concatenate"]([each[:, None] for each in positions], axis=1))
            return operations["from_regular"](operations["unflatten"](target.at(in_turn), len(positions)))

        return follow(objects, self._target, purpose, self._indexes, look_up)


class _Family(_Relation):
    """A generated particle's entry in a table of Ancestry's."""

    def __init__(self, table: str, *needs: str) -> None:
        self._table, self._needs = table, [RANK, "genPartIdxMother", *needs]

    def _follow(self, objects: Any, purpose: str) -> Any:
        def look_up(origin: Origin, rows: Any, ranks: Any, *needed: Any) -> Any:
            particles = origin.collection("GenPart", purpose)
            found = getattr(origin.ancestry, self._table)[particles.starts[rows] + ranks]
            return particles.at(found) if found.ndim == 1 else found

        return follow(objects, "GenPart", purpose, self._needs, look_up)


def _at_least(level: int) -> property:
    return property(lambda objects: objects["cutBased"] >= level)


def _has_bit(bit: int) -> property:
    return property(lambda jets: (jets["jetId"] & (1 << bit)) != 0)


@named
class MissingET(Momentum2D):
    @property
    def r(self: Any) -> Any:
        return self.pt


@named
class Vertex:
    @property
    def pos(self: Any) -> Any:
        return operations["with_name"](self[["x", "y", "z"]], "Vector3D")


@named
class SecondaryVertex(Vertex):
    @property
    def p4(self: Any) -> Any:
        return operations["with_name"](self[["pt", "eta", "phi", "mass"]], "PtEtaPhiMLorentzVector")


@named
class PtEtaPhiMLorentzVector(Momentum4D):
    def sum(self, axis: int | None = -1, **options: Any) -> Any:
        """The sum of the vectors in each list."""
        return operations["sum"](self, axis=axis, **options)


def _with_charge(total: Any, charge: Any) -> Any:
    return operations["with_name"](operations["with_field"](total, charge, "charge"), "PtEtaPhiMCandidate")


@named
class PtEtaPhiMCandidate(PtEtaPhiMLorentzVector):
    """Four-vectors whose sums also have the sum of the charges."""

    # Here, so that muons and electrons keep them when they are joined under this name.
    matched_gen = _Match("GenPart", "genPartIdx")
    matched_jet = _Match("Jet", "jetIdx")

    def add(self: Any, other: Any) -> Any:
        """The sum, as from `+`."""
        return np.add(self, other)

    @staticmethod
    def _serrate_ufunc(ufunc: Any, operands: Sequence[Any]) -> Any:
        result = Momentum4D._serrate_ufunc(ufunc, operands)
        are_charged = ufunc is np.add and all("charge" in getattr(each, "fields", ()) for each in operands)
        if result is NotImplemented or not are_charged:
            return result
        return _with_charge(result, operands[0]["charge"] + operands[1]["charge"])

    @staticmethod
    def _serrate_sum(array: Any, axis: int | None, keepdims: bool, mask_identity: bool) -> Any:
        total = Momentum4D._serrate_sum(array, axis, keepdims, mask_identity)
        if "charge" not in array.fields:
            return total
        return _with_charge(total, operations["sum"](array["charge"], axis=axis, keepdims=keepdims))


@named
class GenParticle(PtEtaPhiMLorentzVector):
    # The bits of statusFlags, from the lowest.
    FLAGS = (
        "isPrompt",
        "isDecayedLeptonHadron",
        "isTauDecayProduct",
        "isPromptTauDecayProduct",
        "isDirectTauDecayProduct",
        "isDirectPromptTauDecayProduct",
        "isDirectHadronDecayProduct",
        "isHardProcess",
        "fromHardProcess",
        "isHardProcessTauDecayProduct",
        "isDirectHardProcessTauDecayProduct",
        "fromHardProcessBeforeFSR",
        "isFirstCopy",
        "isLastCopy",
        "isLastCopyBeforeFSR",
    )
    parent = _Match("GenPart", "genPartIdxMother")
    children = _Family("children")
    distinctParent = _Family("distinct_parents", "pdgId")
    distinctChildren = _Family("distinct_children", "pdgId")
    distinctChildrenDeep = _Family("distinct_children_deep", "pdgId")

    def hasFlags(self: Any, *flags: str | Sequence[str]) -> Any:
        """Whether a particle has all these status flags, which may also come as one list."""
        names = {name for given in flags for name in ([given] if isinstance(given, str) else given)}
        if not names or not names <= set(self.FLAGS):
            raise ValueError(f"hasFlags takes one or more of {', '.join(self.FLAGS)}; not {sorted(names)}")
        bits = sum(1 << self.FLAGS.index(name) for name in names)
        return (self["statusFlags"] & bits) == bits


@named
class GenVisTau(PtEtaPhiMCandidate):
    parent = _Match("GenPart", "genPartIdxMother")


@named
class Electron(PtEtaPhiMCandidate):
    FAIL, VETO, LOOSE, MEDIUM, TIGHT = range(5)
    isVeto, isLoose, isMedium, isTight = map(_at_least, range(1, 5))
    matched_photon = _Match("Photon", "photonIdx")


@named
class LowPtElectron(PtEtaPhiMCandidate):
    matched_electron = _Match("Electron", "electronIdx")
    matched_photon = _Match("Photon", "photonIdx")


@named
class Muon(PtEtaPhiMCandidate):
    matched_fsrPhoton = _Match("FsrPhoton", "fsrPhotonIdx")


@named
class Tau(PtEtaPhiMCandidate):
    pass


@named
class Photon(PtEtaPhiMCandidate):
    FAIL, LOOSE, MEDIUM, TIGHT = range(4)
    isLoose, isMedium, isTight = map(_at_least, range(1, 4))
    matched_electron = _Match("Electron", "electronIdx")


@named
class FsrPhoton(PtEtaPhiMCandidate):
    matched_muon = _Match("Muon", "muonIdx")


class _JetIdentification:
    # The bits of jetId.
    LOOSE, TIGHT, TIGHTLEPVETO = range(3)
    isLoose, isTight, isTightLeptonVeto = map(_has_bit, range(3))


@named
class Jet(PtEtaPhiMCandidate, _JetIdentification):
    matched_electrons = _Match("Electron", "electronIdx1", "electronIdx2")
    matched_gen = _Match("GenJet", "genJetIdx")
    matched_muons = _Match("Muon", "muonIdx1", "muonIdx2")


@named
class FatJet(PtEtaPhiMCandidate, _JetIdentification):
    matched_gen = _Match("GenJetAK8", "genJetAK8Idx")
    subjets = _Match("SubJet", "subJetIdx1", "subJetIdx2")


# Of the collections that have references.
RECORD_NAMES = {"GenPart": "GenParticle"} | {
    mixin.__name__: mixin.__name__
    for mixin in (GenVisTau, Electron, LowPtElectron, Muon, Tau, Photon, FsrPhoton, Jet, FatJet)
}
