#pragma once

#include "content.hpp"

namespace serrate {

/// The same parts, in which records at one place all have the fields that any of them has, in the order in which those
/// first appear. An added field is missing throughout, as an absent key is in JSON.
std::vector<Content> with_absent_fields(std::vector<Content> parts);

}  // namespace serrate
