// Putting items of different types into one array.
#pragma once

#include "layout/content.hpp"

namespace serrate {

/// Whether the two fit one type with no new union at the top. With `merge_bool`, booleans count as numbers.
bool are_mergeable(const Content& a, const Content& b, bool merge_bool);

/// The parts end to end, as one type if they are mergeable and otherwise as a union.
Content merge(const std::vector<Content>& parts, bool merge_bool);

/// Is given the parts of one field, or "" outside any record, that are about to become one type. It may convert them,
/// and must give times one unit.
using Widen = std::function<void(std::vector<Content>& parts, const std::string& field)>;

/// The same, but any lists merge, as do any times of one family and any records, so that unions lie as deep as in
/// JSON's types. A field that some records lack is missing there.
Content merge_by_kind(const std::vector<Content>& parts, const Widen& widen, const std::string& field = {});

/// The parts end to end, in the type that they all have. merge() would join the mergeable branches of their unions.
Content join_of_one_type(const std::vector<Content>& parts);

/// Item i of branch tags[i], from branches of equal length. Mergeable branches become one, and unions among them open.
Content unite(const Buffer& tags, const std::vector<Content>& branches, bool merge_bool = false,
              const Parameters& parameters = {});

}  // namespace serrate
