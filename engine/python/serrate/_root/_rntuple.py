"""The fields and the clusters of an RNTuple, whose pages uproot reads."""

from collections import defaultdict
from functools import partial
from itertools import accumulate
from typing import Any

from serrate._root._model import Field, Group
from serrate._root._uproot import Server, import_uproot, without_checksum


class _Fields:
    def __init__(self, ntuple: Any, server: Server) -> None:
        self._ntuple, self._server = ntuple, server
        self._roles = import_uproot().const.RNTupleFieldRole
        # uproot searches all fields for the children of each, which takes seconds in a wide file.
        self._children: dict[int, list[Any]] = defaultdict(list)
        for field in ntuple.all_fields:
            if not field.top_level:
                self._children[field.record.parent_field_id].append(field)

    def describe(self, field: Any, name: str, is_in_list: bool = False) -> Field:
        """Records and lists of records are taken apart, so that using one member does not read the others."""
        items = self._children[field.field_id]
        is_list = field.record.struct_role == self._roles.COLLECTION and not field.typename.startswith("std::optional")
        records = items[0] if is_list and len(items) == 1 else field
        members = self._children[records.field_id]
        has_names = members and all(member.record.field_name[0] not in "_:" for member in members)
        if records.record.struct_role == self._roles.RECORD and has_names and not (is_list and is_in_list):
            parts = {each.name: self.describe(each, f"{name}.{each.name}", is_list or is_in_list) for each in members}
            return Group(parts, is_list)
        return self._server.column(name, field.array, partial(self._form, field, is_in_list), 1)

    def _form(self, field: Any, is_in_list: bool) -> Any:
        import awkward as ak

        has_records = any(each.record.struct_role == self._roles.RECORD for each in self._below(field))
        paths = [each.path for each in self._below(field) if each.path] if has_records else []
        form = self._ntuple.field_form(field.field_id, paths)
        return ak.forms.ListOffsetForm("i64", form) if is_in_list else form

    def _below(self, field: Any) -> list[Any]:
        return [field, *(each for child in self._children[field.field_id] for each in self._below(child))]


def _use_checksums(ntuple: Any) -> None:
    """uproot checks only the header and the footer."""
    for link in (group.page_list_link for group in ntuple.footer.cluster_group_records):
        without_checksum(bytes(ntuple.read_locator(link.locator, link.env_uncomp_size)[0].raw_data))
    pages = (page for cluster in ntuple.page_link_list for column in cluster for page in column.pages)
    ntuple.file.source.checked_pages.update(page.locator.offset for page in pages if page.has_checksum)


def describe_rntuple(ntuple: Any, server: Server) -> tuple[Group, list[int]]:
    _use_checksums(ntuple)
    fields = _Fields(ntuple, server)
    sizes = [cluster.num_entries for cluster in ntuple.cluster_summaries] or [0]
    return Group({each.name: fields.describe(each, each.name) for each in ntuple.fields}), [0, *accumulate(sizes)]
