#pragma once

#include "layout/content.hpp"

namespace serrate {

/// The rows of several JSON files end to end, in the type that they would have in one. A key that some lack is missing
/// there, and integers beside ones from 2^63 up are unsigned, or an error if they are negative.
Content join_json_shards(const std::vector<Content>& shards);

}  // namespace serrate
