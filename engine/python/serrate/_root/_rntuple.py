"""The fields and the clusters of an RNTuple."""

from array import array
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from serrate._root._model import Branch, Field, Group, Pages
from serrate._root._uproot import CHECKSUM_BYTES, Server, import_uproot, without_checksum


def _as_basket(pages: list[Any]) -> tuple[tuple[int, int], bytes]:
    """The position and the size of the bytes that hold these pages, and their table for Pages."""
    first = min((page.locator.offset for page in pages), default=0)
    rows = [
        (page.locator.offset - first, page.locator.num_bytes, page.num_elements, page.has_checksum) for page in pages
    ]
    size = max((start + size + CHECKSUM_BYTES * has_checksum for start, size, _, has_checksum in rows), default=0)
    return (first, size), array("q", [number for row in rows for number in row]).tobytes()


class _Fields:
    def __init__(self, ntuple: Any, clusters: list[int], server: Server) -> None:
        self._ntuple, self._server = ntuple, server
        self._starts = array("q", clusters).tobytes()
        self._const = import_uproot().const
        self._roles = self._const.RNTupleFieldRole
        # uproot searches all fields for the children of each, which takes seconds in a wide file.
        self._children: dict[int, list[Any]] = defaultdict(list)
        for field in ntuple.all_fields:
            if not field.top_level:
                self._children[field.record.parent_field_id].append(field)
        self._columns: dict[int, list[Any]] = defaultdict(list)
        for column in ntuple.column_records:
            self._columns[column.field_id].append(column)
        self._branches: dict[int, Branch] = {}

    def describe(self, field: Any, name: str, within: Any = None) -> Field:
        """Records and lists of records are taken apart, so that using one member does not read the others.

        `within` is the list that the field is a member of.
        """
        items = self._children[field.field_id]
        is_list = field.record.struct_role == self._roles.COLLECTION and not field.typename.startswith("std::optional")
        if not is_list or (within is None and len(items) == 1):
            item, lists = (items[0], field) if is_list else (field, within)
            members = self._children[item.field_id]
            has_names = members and all(member.record.field_name[0] not in "_:" for member in members)
            if item.record.struct_role == self._roles.RECORD and has_names:
                return Group(
                    {each.name: self.describe(each, f"{name}.{each.name}", lists) for each in members}, is_list
                )
            is_number = item.record.struct_role == self._roles.LEAF and item.record.repetition == 0
            numbers = self._branch(item, name) if is_number else None
            if numbers and lists is None:
                return replace(numbers, name=name)
            if numbers and (counter := self._branch(lists, name)):
                return replace(numbers, name=name, is_jagged=True, counter=counter)
        return self._server.column(name, field.array, partial(self._form, field, within is not None), 1)

    def _branch(self, field: Any, name: str) -> Branch | None:
        """Of a field's numbers, or of its lists' lengths. None unless all clusters have it as one column of a dtype."""
        source = field.record.source_field_id
        columns = self._columns[field.field_id if source is None else source]
        if len(columns) != 1 or columns[0].first_element_index != 0:
            return None
        index, kind, clusters = columns[0].idx, columns[0].type, self._ntuple.page_link_list
        dtype = self._const.rntuple_col_num_to_dtype_dict.get(kind, "").replace("bit", "bool")
        if not dtype.startswith(("bool", "int", "uint", "float")) or any(index >= len(each) for each in clusters):
            return None
        if index not in self._branches:
            baskets = [_as_basket(cluster[index].pages) for cluster in clusters]
            places = array("q", [number for place, _ in baskets for number in place]).tobytes()
            is_split, are_ends = kind in self._const.rntuple_split_types, kind in self._const.rntuple_index_types
            pages = Pages(is_split, are_ends, [table for _, table in baskets])
            self._branches[index] = Branch(name, dtype, (), False, 0, self._starts, places, [], pages=pages)
        return self._branches[index]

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
    clusters = [0, *accumulate([cluster.num_entries for cluster in ntuple.cluster_summaries] or [0])]
    fields = _Fields(ntuple, clusters, server)
    return Group({each.name: fields.describe(each, each.name) for each in ntuple.fields}), clusters
