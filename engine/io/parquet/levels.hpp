#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>

/// Turns nested columns into Parquet's levels, a piece at a time. Arrow's own writer takes a row whole, so that a giant
/// one would be one page, limited to 2 GB, and could not be interrupted.
namespace serrate::files {

/// Some consecutive levels of one leaf, as parquet::ColumnWriter::WriteArrow takes them.
struct LevelPiece {
  int leaf;
  bool is_nullable;
  std::int64_t count;
  const std::int16_t* definitions;
  const std::int16_t* repetitions;
  const arrow::Array& items;
};

/// Gives all the pieces of each leaf in turn. A piece is a megabyte or so, and ends inside a row only if that is many
/// times as large. Can be interrupted.
void for_each_level_piece(const arrow::RecordBatch& batch, std::int64_t first_row, std::int64_t last_row,
                          const std::function<void(const LevelPiece&)>& take);

}  // namespace serrate::files
