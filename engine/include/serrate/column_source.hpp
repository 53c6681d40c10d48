#pragma once

#include <serrate/arrow_abi.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace serrate {

/// A table that can be read one leaf column at a time, through Arrow's C Data interface.
///
/// Leaves are numbered depth first over the schema. A leaf is a field with no children: a string, binary or
/// dictionary column is one leaf, and so is a struct with no fields. A map has the leaves of its keys, then those of
/// its values.
///
/// Any thread may call any function at any time. The caller releases the structs that a call fills, which may outlive
/// the source. A call that throws fills nothing.
class ColumnSource {
 public:
  ColumnSource() = default;
  ColumnSource(const ColumnSource&) = delete;
  ColumnSource& operator=(const ColumnSource&) = delete;
  virtual ~ColumnSource() = default;

  /// What messages call this source, such as its path.
  virtual std::string name() const = 0;

  virtual std::int64_t rows() const = 0;

  /// A struct of all columns, with the table's and the fields' metadata. Reads no column. A leaf of a type that Arrow
  /// has no format for has that type's name instead, such as "int128". One that cannot be read has "?" and the reason.
  virtual void schema(ArrowSchema* schema) const = 0;

  /// The compressed size of a leaf in bytes, for choosing the cheapest; an estimate where the format does not say.
  virtual std::int64_t cost(std::int64_t leaf) const = 0;

  /// Whether a list that is missing, or lies in a missing struct, is sure to have no items. Saves a pass over offsets.
  virtual bool has_empty_missing_lists() const { return false; }

  /// Reads all rows of one leaf as one struct array, pruned to the path to that leaf: every struct on the way has one
  /// child, and a map comes as a list of structs of one field. A union keeps all its members.
  ///
  /// Offsets and dictionary indexes may have another width than in schema(), and any level may have a nonzero
  /// `offset`, so read the array by the schema that comes with it. Every leaf under a list gives it the same lengths.
  /// Buffers are as long as the lengths require, but the offsets and indexes in them need checking.
  virtual void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const = 0;

  /// Says that these leaves are about to be read, in this order, so that a source can decode them side by side. What
  /// goes wrong with one is reported when it is read.
  virtual void read_ahead(std::span<const std::int64_t> /*leaves*/) const {}

  /// Says how many threads later reads may use. from_columns() calls this for a backend such as "cpu:threads=2".
  virtual void use_threads(int /*count*/) const {}

  /// The number of rows in each of the groups that can be read apart, such as Parquet's row groups.
  virtual std::vector<std::int64_t> groups() const { return {rows()}; }

  /// The groups from `first` up to `last` as a source of their own. A source with one group need not have this.
  virtual std::shared_ptr<ColumnSource> part(std::int64_t /*first*/, std::int64_t /*last*/) const { return nullptr; }
};

}  // namespace serrate
