#include "io/dataset/join_rows.hpp"

#include <algorithm>

#include "io/json/shards.hpp"
#include "layout/merge.hpp"
#include "ops/call.hpp"

namespace serrate {

Array join_rows(const std::vector<Array>& pieces, bool are_json) {
  if (pieces.size() == 1) return pieces[0];
  const Call call("concatenate", pieces);
  const std::string type = type_of(call[0]);
  const auto has_that_type = [&type](const Content& piece) { return type_of(piece) == type; };
  if (std::ranges::all_of(call.contents(), has_that_type)) return wrap(join_of_one_type(call.contents()));
  return wrap(are_json ? join_json_shards(call.contents()) : merge(call.contents(), false));
}

}  // namespace serrate
