"""Groups the branches of a NanoAOD tree by their names, as coffea's NanoAODSchema does."""

from collections import defaultdict

from serrate._root._collections import RECORD_NAMES
from serrate._root._model import Branch, Derived, Field, Group, Served
from serrate._root._references import ENTRY, RANK

# The names of a four-vector's coordinates.
AZIMUTHAL = ({"x", "y"}, {"px", "py"}, {"rho", "phi"}, {"pt", "phi"})
LONGITUDINAL = {"z", "pz", "theta", "eta"}
TEMPORAL = {"t", "E", "e", "energy", "tau", "M", "m", "mass"}


def _is_jagged(field: Field) -> bool:
    return isinstance(field, Branch | Served) and field.is_jagged


def _owner(name: str, field: Field, flat: dict[str, Field]) -> str:
    """The group that a branch belongs to. A counter such as nProton_multiRP tells of a name with an underscore."""
    words = name.split("_")
    prefixes = ("_".join(words[:count]) for count in range(len(words) - 1, 1, -1)) if _is_jagged(field) else ()
    return next((prefix for prefix in prefixes if f"n{prefix}" in flat), words[0])


def _record_name(name: str, group: Group) -> str:
    fields = group.fields.keys()
    vector = "PtEtaPhiMCandidate" if "charge" in fields else "PtEtaPhiMLorentzVector"
    if {"x", "y", "z", "pt", "eta", "phi", "mass"} <= fields:
        return "SecondaryVertex"
    if fields & TEMPORAL and fields & LONGITUDINAL and any(pair <= fields for pair in AZIMUTHAL):
        return RECORD_NAMES.get(name, vector)
    if {"x", "y", "z"} <= fields:
        return "Vertex"
    if not {"pt", "phi"} <= fields:
        return RECORD_NAMES.get(name, "")
    return RECORD_NAMES.get(name, vector) if "eta" in fields else "MissingET"


def _complete(name: str, group: Group) -> None:
    group.record_name = _record_name(name, group)
    if not group.is_list or not any(map(_is_jagged, group.fields.values())):
        return
    if {"pt", "eta", "phi"} <= group.fields.keys() and not TEMPORAL & group.fields.keys():
        group.fields["mass"] = Derived.ZERO
    if name in RECORD_NAMES:
        group.fields[ENTRY] = Derived.ENTRY
    if group.record_name == "GenParticle":
        group.fields[RANK] = Derived.RANK


def grouped(tree: Group) -> Group:
    # An RNTuple that was made from a TTree has each collection's branches once more under such a name.
    flat = {name: field for name, field in tree.fields.items() if not name.startswith("_collection")}
    members: dict[str, dict[str, Field]] = defaultdict(dict)
    for name, field in flat.items():
        owner = _owner(name, field, flat)
        stands_alone = owner in flat or owner in ("", name.removesuffix("_")) or isinstance(field, Group)
        members[name if stands_alone else owner][name] = field
    fields: dict[str, Field] = {}
    for owner, own in members.items():
        if owner in own:
            fields[owner] = own[owner]
            continue
        lists = {name: field for name, field in own.items() if _is_jagged(field)}
        # Where there is a counter, the branches that are not lists stay beside the collection.
        is_list = bool(lists) and (f"n{owner}" in flat or len(lists) == len(own))
        inside = lists if is_list else own
        fields[owner] = Group({name[len(owner) + 1 :]: field for name, field in inside.items()}, is_list)
        fields |= {name: field for name, field in own.items() if name not in inside}
    for name, field in list(fields.items()):
        if isinstance(field, Group):
            _complete(name, field)
        if _is_jagged(field) or (isinstance(field, Group) and field.is_list):
            fields.pop(f"n{name}", None)
    return Group(fields)
