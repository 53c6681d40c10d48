#include "io/parquet/int96.hpp"

#include <parquet/column_reader.h>

#include <algorithm>

#include "base/cancellation.hpp"

namespace serrate::files {
namespace {

using std::int64_t;

bool is_far(const parquet::Int96& time) {
  const int64_t day = int64_t{time.value[2]} - parquet::kJulianToUnixEpochDays;
  const auto ticks =
      __int128_t{day} * parquet::kNanosecondsPerDay + (std::uint64_t{time.value[1]} << 32) + time.value[0];
  // Some writers store zeros for a missing time.
  return time.value[2] != 0 && (ticks <= INT64_MIN || ticks > INT64_MAX);
}

/// Looks at about `left` values, and counts that down.
bool has_far_times(parquet::ParquetFileReader& file, int column, int group, int64_t& left) {
  constexpr int kBatch = 4096;
  std::vector<parquet::Int96> times(kBatch);
  std::vector<std::int16_t> definitions(kBatch), repetitions(kBatch);
  const auto reader = std::static_pointer_cast<parquet::Int96Reader>(file.RowGroup(group)->Column(column));
  for (int64_t count = 0; left > 0;) {
    check_cancelled();
    const int64_t levels = reader->ReadBatch(kBatch, definitions.data(), repetitions.data(), times.data(), &count);
    if (levels == 0) break;
    left -= levels;
    if (std::ranges::any_of(std::span(times).first(count), is_far)) return true;
  }
  return false;
}

bool is_int96(parquet::ParquetFileReader& file, int column) {
  return file.metadata()->schema()->Column(column)->physical_type() == parquet::Type::INT96;
}

}  // namespace

bool begins_with_far_times(parquet::ParquetFileReader& file) {
  // A page or two. A date that stands for "never" is common enough to be among them.
  constexpr int64_t kSample = 1 << 16;
  for (int column = 0; column < file.metadata()->num_columns(); ++column) {
    int64_t left = is_int96(file, column) ? kSample : 0;
    try {
      for (int group = 0; group < file.metadata()->num_row_groups() && left > 0; ++group) {
        if (has_far_times(file, column, group, left)) return true;
      }
    } catch (const parquet::ParquetException&) {
      continue;  // A damaged column fails when it is used, and the others still work.
    }
  }
  return false;
}

void require_near_times(parquet::ParquetFileReader& file, int column, std::span<const int> groups) {
  int64_t left = INT64_MAX;
  if (is_int96(file, column) &&
      std::ranges::any_of(groups, [&](int group) { return has_far_times(file, column, group, left); })) {
    throw std::runtime_error(
        "its INT96 column " + file.metadata()->schema()->Column(column)->path()->ToDotString() +
        " has a time outside the years 1677 to 2262, and none among the first rows, which decide its unit; use "
        "from_arrow(pyarrow.parquet.read_table(path, coerce_int96_timestamp_unit=\"us\"))");
  }
}

}  // namespace serrate::files
