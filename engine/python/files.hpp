// What the module's functions on files and its streams share.
#pragma once

#include <serrate/column_source.hpp>

namespace serrate::python {

/// Loads Arrow's libraries from pyarrow, at the first call, so that importing serrate need not. Needs the GIL.
void load_arrow();

/// The same source, which tells sr.explain of the columns that are read.
std::shared_ptr<const ColumnSource> reporting(std::shared_ptr<const ColumnSource> source);

void define_table_writing(nb::module_& module);

}  // namespace serrate::python
