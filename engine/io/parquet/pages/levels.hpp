// What a page's repetition and definition levels say of the lists, structs and values that they describe.
#pragma once

#include <arrow/type_fwd.h>

#include "io/parquet/pages/cursor.hpp"

namespace serrate::files {

/// A field on the way to a leaf. A pair of levels begins one of its items if the repetition is at most `repetition` and
/// the definition at least `exists`. That item is not missing if the definition is at least `present`.
struct NestedField {
  std::shared_ptr<arrow::Field> field;
  int repetition = 0;
  int exists = 0;
  int present = 0;
};

/// A bit for each level or item, least significant first. Those after the last are 0.
using Bits = std::vector<std::uint64_t>;

std::int64_t count_ones(const Bits& bits);

/// The levels of one page after another.
class PageLevels {
 public:
  /// The highest definition level of the leaf is below 256. Only the fields above it need the repetitions.
  PageLevels(const NestedField& leaf, bool needs_repetitions);

  /// Returns the rest of the page, which holds its values.
  Bytes read(const Page& page, const Bytes& bytes);

  /// The levels that begin an item of the field.
  Bits beginnings(const NestedField& field) const;
  /// Which of those items are not missing. Empty if none is.
  Bits validity(const NestedField& field, const Bits& beginnings) const;

 private:
  struct Kind {
    Bytes read(const Page& page, parquet::Encoding::type encoding, std::int64_t size, const Bytes& bytes);
    Bits at_least(int level, std::int64_t count) const;

    int highest = 0;
    bool is_needed = true;
    Bytes levels = {};
  };

  Kind repetitions_;
  Kind definitions_;
  std::int64_t count_ = 0;
};

/// For each list that begins, writes `first` plus the number of items that began before it.
void write_offsets(const Bits& lists, const Bits& items, std::int64_t first, std::int64_t* offsets);

/// Whether each byte is nonzero. Fills whole words, and reads into the slack for the last.
void pack_flags(const Bytes& flags, std::uint64_t* words);

}  // namespace serrate::files
