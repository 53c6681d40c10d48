// A table's own rows cannot be missing. So a missing record is null in every column, and the notes say how to tell it
// from a record whose fields are all missing.
#pragma once

#include "io/arrow/notes.hpp"
#include "layout/content.hpp"

namespace serrate {

/// Turns optional records into tables, one batch after another.
class MissingRows {
 public:
  /// With `expects_any`, the first batch gets a layout that suits every later one.
  explicit MissingRows(bool expects_any) : expects_any_(expects_any), has_missing_(expects_any) {}

  /// Records with the same fields, and perhaps a marker after them. Fills the notes on rows.
  Content as_table(const Content& rows, Notes& notes);

 private:
  bool expects_any_;
  bool has_missing_;
  bool needs_marker_ = false;
  std::vector<std::string> witnesses_;
};

/// The reverse, for our tables and for Awkward's. A table whose notes say nothing of rows stays as it is.
Content with_missing_rows(const Content& table, const Notes& notes);

}  // namespace serrate
