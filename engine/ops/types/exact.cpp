#include "ops/types/exact.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "layout/time.hpp"
#include "ops/types/decimal.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using Family = Dtype::Family;

// Names the children's positions in the type. Numbers merge if they have the same, whatever options and unions lie
// above.
std::vector<std::string> paths_below(const Content& content, const std::string& path) {
  const Record* record = content.record();
  if (record == nullptr) return {content.children().size(), content.list() != nullptr ? path + '*' : path};
  const std::string here = fmt::format("{}{}", path, std::set(record->names.begin(), record->names.end()));
  std::vector<std::string> paths;
  for (const std::string& name : record->names) paths.push_back(here + name);
  return paths;
}

bool is_wide_integer(const Dtype& dtype) { return dtype.is_integer() && dtype.bytes() == 8; }

// Spares the commonest calls, on plain numbers, the walk through their types.
bool is_plainly_exact(const std::vector<MergePart>& parts) {
  constexpr std::int64_t kMostExact = std::int64_t{1} << 53;
  const auto is_int64 = [](const MergePart& part) {
    return part.content.primitive() != nullptr && part.content.primitive()->dtype == SERRATE_INT64;
  };
  const auto fits_any = [](const MergePart& part) {
    const auto* integer = part.literal != nullptr ? part.literal->get_if<std::int64_t>() : nullptr;
    const Primitive* numbers = part.content.primitive();
    return integer != nullptr ? *integer <= kMostExact && *integer >= -kMostExact
                              : numbers != nullptr && !numbers->dtype.is_time() && !is_wide_integer(numbers->dtype);
  };
  return std::ranges::all_of(parts, fits_any) || std::ranges::all_of(parts, is_int64);
}

class Merging {
 public:
  explicit Merging(bool joins_units) : joins_units_(joins_units) {}

  void add(const Content& content, const std::string& path = {}) {
    if (const auto type = joins_units_ ? exact_type(content) : std::nullopt) {
      DecimalType& common = exact_.try_emplace(path, *type).first->second;
      common = common_decimal(common, *type);
      if (content.is_string()) decimal_paths_.insert(path);
    }
    if (const Primitive* numbers = content.primitive()) {
      const Dtype& dtype = numbers->dtype;
      const auto [entry, is_new] = common_.emplace(key(path, dtype), dtype);
      if (is_new || entry->second == dtype) return;
      if (!dtype.is_time()) {
        entry->second = promote(entry->second, dtype);
      } else if (const auto unit = unit_for_both(entry->second, dtype)) {
        entry->second.unit = *unit;
      }
    }
    if (content.is_string()) return;
    const std::vector<std::string> paths = paths_below(content, path);
    for (std::size_t k = 0; k < paths.size(); ++k) add(content.children()[k], paths[k]);
  }

  bool is_all_uint64() const {
    const auto found = common_.find({"", Family::real});
    return found != common_.end() && found->second == SERRATE_UINT64;
  }

  Content prepared(const Content& content, const Place& place, const std::string& path = {}) const {
    if (!is_at_risk(content, path)) return content;
    if (becomes_decimal(content, path)) return convert_decimals(content, exact_.at(path), place);
    const Primitive* numbers = content.primitive();
    if (numbers == nullptr) {
      return map_children(
          content, place,
          [&, paths = paths_below(content, path), next = 0](const Content& child, const Place& below) mutable {
            return prepared(child, below, paths[next++]);
          });
    }
    const Dtype& dtype = common_.at(key(path, numbers->dtype));
    if (dtype.is_time()) return make_primitive(convert_exactly(*numbers, dtype, place), content.parameters());
    if (const auto bad = place.first(rounds_as_float(*numbers))) {
      throw Error(ErrorKind::value,
                  fmt::format("{} has an integer that {} cannot hold; choose one dtype with values_astype",
                              place.describe(*bad), dtype.name()));
    }
    return content;
  }

 private:
  using Key = std::pair<std::string, Family>;
  static Key key(const std::string& path, const Dtype& dtype) {
    return {path, dtype.is_time() ? dtype.family : Family::real};
  }

  bool becomes_decimal(const Content& content, const std::string& path) const {
    return decimal_paths_.contains(path) && exact_type(content);
  }

  bool is_at_risk(const Content& content, const std::string& path) const {
    if (becomes_decimal(content, path)) return true;
    if (content.is_string()) return false;
    if (const Primitive* numbers = content.primitive()) {
      const Dtype& own = numbers->dtype;
      if (!own.is_time() && !is_wide_integer(own)) return false;
      const Dtype& common = common_.at(key(path, own));
      return own.is_time() ? joins_units_ && own != common && unit_for_both(own, common) : !common.is_integer();
    }
    const std::vector<std::string> paths = paths_below(content, path);
    for (std::size_t k = 0; k < paths.size(); ++k) {
      if (is_at_risk(content.children()[k], paths[k])) return true;
    }
    return false;
  }

  bool joins_units_;
  std::map<Key, Dtype> common_;
  /// What holds the integers and decimals at each path, and the paths that have decimals.
  std::map<std::string, DecimalType> exact_;
  std::set<std::string> decimal_paths_;
};

}  // namespace

Buffer rounds_as_float(const Primitive& integers) {
  const Buffer real = convert(integers.data, SERRATE_FLOAT64);
  // Converting back saturates, which would hide that the largest integers round up.
  return differs(convert(real, integers.data.dtype()), integers.data) |
         (real >= (integers.dtype.is_unsigned() ? 0x1p64 : 0x1p63));
}

Primitive checked_time(const ConvertedTime& converted, const Place& place) {
  if (const auto bad = converted.overflows ? place.first(converted.overflows) : std::nullopt) {
    throw Error(ErrorKind::value,
                fmt::format("{} has a time that {} cannot hold; choose a coarser unit with values_astype",
                            place.describe(*bad), converted.time.dtype.name()));
  }
  return converted.time;
}

Primitive convert_exactly(const Primitive& numbers, const Dtype& dtype, const Place& place) {
  if (numbers.dtype.is_time() && dtype.is_time()) return checked_time(convert_time(numbers, dtype), place);
  Primitive converted = convert(numbers, dtype);
  if (numbers.dtype != dtype && numbers.dtype.is_integer() && (dtype.is_integer() || dtype.is_time())) {
    const Buffer back = convert(converted.data, numbers.dtype.storage);
    if (const auto bad = place.first(differs(back, numbers.data) | differs(converted.data < 0, numbers.data < 0))) {
      throw Error(ErrorKind::value,
                  fmt::format("{} has an integer that {} cannot hold", place.describe(*bad), dtype.name()));
    }
  }
  return converted;
}

Contents exact_parts(const std::vector<MergePart>& parts, bool joins_units) {
  Contents contents;
  for (const MergePart& part : parts) contents.push_back(part.content);
  if (is_plainly_exact(parts)) return contents;
  const auto is_decimal = [](const Content& part) { return decimal_type(without_option(part)).has_value(); };
  const bool has_decimals = std::ranges::any_of(contents, is_decimal);
  for (std::size_t k = 0; has_decimals && k < parts.size(); ++k) {
    const Content number = parts[k].literal ? literal_as_decimal(*parts[k].literal, contents[k].device()) : Content();
    if (number) contents[k] = repeat_item(number, contents[k].length());
  }
  const auto natural_number = [has_decimals](const MergePart& part) {
    const auto* integer = part.literal != nullptr ? part.literal->get_if<std::int64_t>() : nullptr;
    return !has_decimals && integer != nullptr && *integer >= 0 && part.content.primitive() != nullptr;
  };
  Merging merging(joins_units);
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (!natural_number(parts[k])) merging.add(contents[k]);
  }
  const bool is_unsigned = merging.is_all_uint64();
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (!natural_number(parts[k])) continue;
    if (is_unsigned) contents[k] = make_primitive(convert(*contents[k].primitive(), SERRATE_UINT64));
    merging.add(contents[k]);
  }
  for (std::size_t k = 0; k < parts.size(); ++k) contents[k] = merging.prepared(contents[k], parts[k].place);
  return contents;
}

Content merge_exactly(const Contents& parts, bool merge_bool) {
  std::vector<MergePart> whole;
  for (const Content& part : parts) whole.push_back({part, {.depth = 0}});
  return merge(exact_parts(whole, false), merge_bool);
}

Content unite_exactly(const Buffer& tags, const Contents& branches, bool merge_bool, const Parameters& parameters) {
  std::vector<MergePart> parts;
  for (const Content& branch : branches)
    parts.push_back({branch, {.depth = 0, .live = equal(tags, std::ssize(parts))}});
  return unite(tags, exact_parts(parts, false), merge_bool, parameters);
}

}  // namespace serrate
