#include "layout/packing/branches.hpp"

#include "layout/take.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {

using std::int64_t;

bool is_wide(const Content& content) {
  return content.as_union() != nullptr && content.children().size() > kMostWholeBranches;
}

Buffer renumbered(const Buffer& tags, const std::vector<int64_t>& table, serrate_dtype dtype) {
  if (table.size() > kMostWholeBranches) {
    const Buffer known = choose((tags >= 0) & (tags < std::ssize(table)), convert(tags, SERRATE_INT64), 0);
    return convert(gather(upload_literal(tags.device(), host_items(table, SERRATE_INT64)), known), dtype);
  }
  Buffer result = filled(tags.device(), dtype, table[0], tags.length());
  for (int64_t tag = 1; tag < std::ssize(table); ++tag) result = choose(equal(tags, tag), table[tag], result);
  return result;
}

RowsByTag::RowsByTag(const Buffer& tags, std::size_t count) : tags_(tags), order_(sort_ranks(tags, {})) {
  Device& device = tags.device();
  const Buffer sorted = convert(gather(tags, order_), SERRATE_INT64);
  starts_ = search(sorted, {}, iota(device, static_cast<int64_t>(count) + 1), {}, false);
  places_ = scatter(filled(device, 0, tags.length()), order_, iota(device, tags.length()));
}

Length RowsByTag::start(std::size_t tag) const { return item(starts_, static_cast<int64_t>(tag)); }

Content RowsByTag::items_of(std::size_t tag, const Content& branch) const {
  return take(branch, slice(order_, start(tag), start(tag + 1) - start(tag)));
}

Buffer RowsByTag::ranks() const { return places_ - gather(starts_, convert(tags_, SERRATE_INT64)); }

}  // namespace serrate
