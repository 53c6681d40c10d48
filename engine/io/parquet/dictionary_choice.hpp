#pragma once

#include <arrow/type_fwd.h>

#include <vector>

namespace serrate::files {

/// For each of Parquet's leaf columns, whether a sample of its values shows that a dictionary would make it larger.
/// Building one takes longer than all the rest of the writing. The same rows always give the same answer.
std::vector<bool> leaves_that_hardly_repeat(const arrow::RecordBatch& rows);

}  // namespace serrate::files
