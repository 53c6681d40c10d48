#pragma once

#include <arrow/type_fwd.h>

namespace serrate::files {

/// Arrays of one type, end to end, as arrow::Concatenate gives them, but with lists and numbers copied on all threads.
/// Each must have passed Validate().
std::shared_ptr<arrow::ArrayData> join(const arrow::ArrayDataVector& pieces);

/// Their validity bitmaps alone, which have `length` bits in all. Null if nothing is missing.
std::shared_ptr<arrow::Buffer> join_validity(const arrow::ArrayDataVector& pieces, std::int64_t length);

}  // namespace serrate::files
