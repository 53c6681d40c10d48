#pragma once

#include <arrow/type_fwd.h>
#include <serrate/arrow_abi.h>

#include <vector>

#include "io/arrow/library/leaves.hpp"

/// Arrow's objects as the structs of the C Data interface that a ColumnSource gives.
namespace serrate::files {

/// Fills `out` as ColumnSource::schema promises.
void export_schema(const arrow::Schema& schema, const std::vector<LackingType>& lacking, ArrowSchema* out);

void export_batch(const arrow::RecordBatch& batch, ArrowSchema* schema, ArrowArray* array);

}  // namespace serrate::files
