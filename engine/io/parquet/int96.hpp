// INT96 times, which Spark writes. They reach further than nanoseconds in 64 bits do, and have no statistics.
#pragma once

#include <parquet/file_reader.h>

#include <span>

namespace serrate::files {

/// Whether the first values of any INT96 column have a time that nanoseconds cannot hold, such as the year 9999.
bool begins_with_far_times(parquet::ParquetFileReader& file);

/// Throws if the column is INT96 and has such a time in these row groups.
void require_near_times(parquet::ParquetFileReader& file, int column, std::span<const int> groups);

}  // namespace serrate::files
