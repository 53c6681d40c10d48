#pragma once

#include <serrate/io.hpp>

#include "layout/content.hpp"

namespace serrate {

/// from_columns(), without the means to read some row groups alone.
Content import_columns(const std::shared_ptr<const ColumnSource>& source, const Backend& backend);

}  // namespace serrate
