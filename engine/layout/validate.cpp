#include "layout/validate.hpp"

#include <fmt/format.h>

#include <serrate/error.hpp>

#include "base/text.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Defines the buffer now if that loads nothing.
Buffer on_arrival(serrate_dtype dtype, std::vector<Buffer> uses, const std::function<Buffer()>& define) {
  std::erase_if(uses, [](const Buffer& use) { return !use; });
  const bool loaded = std::all_of(uses.begin(), uses.end(), [](const Buffer& use) { return use.is_loaded(); });
  if (!loaded) return defined_later(dtype, uses[0].length(), uses, define);
  Buffer buffer = define();
  materialize({&buffer, 1});
  return buffer;
}

Length settled(const Length& length, const Buffer& source) { return source.is_loaded() ? length.get() : length; }

void refuse(const Buffer& bad, const std::string& name, const std::function<std::string(int64_t)>& problem) {
  if (const auto position = first_true(bad)) {
    throw Error(ErrorKind::value,
                fmt::format("buffer {} is not valid: at item {}, {}", quote(name), *position, problem(*position)));
  }
}

int64_t value_at(const Buffer& buffer, int64_t position) { return item(buffer, position).get(); }

}  // namespace

CheckedLists check_offsets(const Buffer& offsets, const std::string& name) {
  const Length count = offsets.length() - 1;
  const Buffer rebased = on_arrival(SERRATE_INT64, {offsets}, [offsets, name] {
    const Buffer wide = convert(offsets, SERRATE_INT64);
    const int64_t lists = offsets.length().get() - 1;
    const Buffer starts = slice(offsets, 0, lists);
    const auto describe = [&](int64_t list) {
      return fmt::format("a list runs from {} to {}", value_at(offsets, list), value_at(offsets, list + 1));
    };
    const int64_t first = value_at(offsets, 0);
    refuse(first < 0 ? starts < 0 : slice(offsets, 1, lists) < starts, name, describe);
    return wide - first;
  });
  const Length total = settled(item(rebased, count), rebased);
  // Lists with no items may point anywhere.
  const Length given = item(offsets, 0);
  const Length first =
      settled(computed_length({total, given}, [=] { return total.get() == 0 ? 0 : given.get(); }), rebased);
  return {Lists::packed(rebased, total), first + total, Selection::range(first, total)};
}

CheckedLists check_ranges(const Buffer& starts, const Buffer& stops, const std::string& name) {
  const Buffer checked = on_arrival(SERRATE_INT64, {stops, starts}, [=] {
    refuse((stops < starts) | ((starts < 0) & differs(starts, stops)), name, [&](int64_t list) {
      return fmt::format("a list runs from {} to {}", value_at(starts, list), value_at(stops, list));
    });
    return convert(stops, SERRATE_INT64);
  });
  const Length reach = reach_of(checked - 1, differs(starts, checked));
  return {Lists::scattered(convert(starts, SERRATE_INT64), checked), reach, Selection::range(0, reach)};
}

Buffer check_index(const Buffer& index, const Buffer& used, const std::string& name) {
  return on_arrival(SERRATE_INT64, {index, used}, [=] {
    Buffer wide = convert(index, SERRATE_INT64);
    refuse(both(wide < 0, used), name, [&](int64_t at) { return fmt::format("the index is {}", value_at(wide, at)); });
    return wide;
  });
}

Length reach_of(const Buffer& index, const Buffer& used) {
  const Buffer highest = greater(reduce(SERRATE_REDUCE_MAX, index, {}, used), -1);
  return settled(item(highest, 0), highest) + 1;
}

Buffer check_tags(const Buffer& tags, std::size_t branches, const std::string& name) {
  return on_arrival(SERRATE_INT8, {tags}, [=] {
    refuse((tags < 0) | (tags >= static_cast<int64_t>(branches)), name, [&](int64_t at) {
      return fmt::format("the tag is {} and the union has {}", value_at(tags, at), counted(branches, "type"));
    });
    return convert(tags, SERRATE_INT8);
  });
}

Buffer check_unused(const Buffer& buffer, const Buffer& refers, const std::string& name) {
  return on_arrival(buffer.dtype(), {buffer, refers}, [=] {
    refuse(refers, name, [](int64_t) { return "it refers to items of an EmptyArray"; });
    return buffer;
  });
}

Buffer check_never(const Buffer& buffer, const Buffer& bad, const std::string& problem) {
  return on_arrival(buffer.dtype(), {buffer, bad}, [=] {
    if (first_true(bad)) throw Error(ErrorKind::value, problem);
    return buffer;
  });
}

Length bytes_for(const Length& bits) {
  const Length whole = bits / 8;
  return whole + (bits - whole * 8 + 7) / 8;
}

Buffer unpack_bits(const Buffer& bytes, const Length& length, bool least_significant_first) {
  const Buffer index = iota(bytes.device(), length);
  const Buffer shift = least_significant_first ? index & 7 : ~index & 7;
  return differs((gather(bytes, index >> 3) >> shift) & 1, 0);
}

}  // namespace serrate
