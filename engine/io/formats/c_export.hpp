#pragma once

#include <arrow/type_fwd.h>
#include <serrate/arrow_abi.h>

#include <vector>

#include "io/formats/leaves.hpp"

/// Arrow's objects as structs of the C Data interface. Its own bridge ends the process if memory runs out; these throw,
/// and then fill nothing.
namespace serrate::files {

/// Fills `out` as ColumnSource::schema promises.
void export_schema(const arrow::Schema& schema, const std::vector<LackingType>& lacking, ArrowSchema* out);

void export_batch(const arrow::RecordBatch& batch, ArrowSchema* schema, ArrowArray* array);

}  // namespace serrate::files
