#pragma once

#include "layout/content.hpp"

namespace serrate {

/// One field of the outermost records. Loads nothing.
Content project_field(const Content& content, const std::string& name);

/// The outermost records with only these fields, each replaced by a function of itself.
Content project_fields(const Content& content, const std::vector<std::string>& names,
                       const std::function<Content(const Content&)>& then);

}  // namespace serrate
