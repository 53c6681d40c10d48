// A TTree or an RNTuple as a ColumnSource. The caller has read its metadata, and says what fields to make of it.
#pragma once

#include <serrate/array.hpp>
#include <serrate/column_source.hpp>
#include <variant>

#include "io/root/branch.hpp"

namespace serrate::root {

struct Field;

/// Records, or lists of records. The fields of a list are each read as lists, which must agree in their lengths, and
/// none of them is a list of records in turn.
struct Group {
  std::vector<Field> fields;
  bool is_list = false;
  /// May be empty.
  std::string record_name = {};
};

/// A column that the caller reads for us.
struct Served {
  /// Of no rows.
  Array blank;
  /// Gives those entries, in the type of `blank`. What it throws is passed on as it is.
  std::function<Array(Range)> read;
  std::int64_t cost = 0;
};

/// A field of a list of records that is not in the file.
enum class Derived {
  entry,  ///< The entry that an item belongs to.
  rank,   ///< Its position in that entry.
  zero,   ///< In float32.
};

/// Using the field is an error.
struct Refused {
  std::string reason;
};

struct Field {
  std::string name;
  std::variant<Group, std::shared_ptr<const Branch>, Served, Derived, Refused> content;
};

struct Tree {
  Group fields;
  /// The first entry of each cluster, and then the number of entries. Baskets may straddle clusters.
  std::vector<std::int64_t> clusters;
  /// Is added to Derived::entry.
  std::int64_t entries_before = 0;
};

/// Its groups are the clusters.
std::shared_ptr<ColumnSource> open_tree(const files::InputFile& file, Tree tree);

}  // namespace serrate::root
