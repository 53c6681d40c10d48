// to_arrow() as a table, in two steps, for a file whose batches must all have one schema.
#pragma once

#include <serrate/io.hpp>

namespace serrate {

/// Whether the rows are records of which some are missing. A table's own rows cannot be.
bool has_missing_table_rows(const Array& array);

/// With `allows_missing_rows`, optional records go in one column named "". Without, none may be missing, and their
/// fields are the columns.
void export_table(const Array& array, bool allows_missing_rows, ArrowSchema* schema, ArrowArray* out,
                  const ArrowOptions& options = {});

}  // namespace serrate
