// What the module's functions on files and its streams share.
#pragma once

#include <serrate/dataset.hpp>

namespace serrate::python {

/// Loads Arrow's libraries from pyarrow, at the first call, so that importing serrate need not. Needs the GIL.
void load_arrow();

/// The same source, which tells sr.explain of the columns that are read.
std::shared_ptr<const ColumnSource> reporting(std::shared_ptr<const ColumnSource> source);

/// In Python each is a tuple of its path and its folders.
std::vector<DatasetFile> to_dataset_files(const nb::list& files);
nb::list from_dataset_files(const std::vector<DatasetFile>& files);

void define_table_writing(nb::module_& module);

}  // namespace serrate::python
