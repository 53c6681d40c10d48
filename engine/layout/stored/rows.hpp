// Rows that lie in files, in groups that can be read apart. A subscript on them reads only the groups that it touches.
#pragma once

#include "layout/content.hpp"

namespace serrate {

/// The groups from `first` up to `last` of one file.
struct GroupRun {
  std::size_t file = 0;
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// Opens some runs, at least one, as an array of the type of the whole. Any thread may call it.
using OpenRuns = std::function<Content(const std::vector<GroupRun>&)>;

/// The same content, now known to be the rows of groups of these sizes, which are listed by file.
Content stored_in(const Content& content, const std::vector<std::vector<std::int64_t>>& group_sizes, OpenRuns open);

/// `change(content)`, which still knows where its rows are stored. The change must treat each row alone, and is kept.
Content change_stored(const Content& content, const std::function<Content(const Content&)>& change);

/// take(), which opens only the groups that the selection touches, for those fields that are stored and not loaded yet.
/// If there are any, the selection's positions are computed now.
Content take_rows(const Content& content, const Selection& selection, bool is_ascending);

// What a node keeps for the functions above. Every other operation gives nodes without it.
struct StoredRows;
const StoredRows* stored_rows(const Content& content);
Content with_stored_rows(const Content& content, std::shared_ptr<const StoredRows> stored);

}  // namespace serrate
