// Hive's partitions: folders named key=value, which give a field to the rows of the files below them.
#pragma once

#include <serrate/dataset.hpp>

#include "layout/content.hpp"

namespace serrate {

/// Each file's keys and values. A key's values are integers if all of them can be, and otherwise strings.
std::vector<Value::Record> partitions_of(const std::vector<DatasetFile>& files);

/// Records with those fields that they do not have already. Anything else stays as it is.
Content with_partition(const Content& rows, const Value::Record& partition);

}  // namespace serrate
