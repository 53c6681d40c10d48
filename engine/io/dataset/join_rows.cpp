#include "io/dataset/join_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "layout/logical/labels.hpp"
#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "layout/validate.hpp"
#include "ops/call.hpp"
#include "ops/types/decimal.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

Dtype widest(const std::vector<Dtype>& dtypes, MixedSigns signs) {
  const bool is_natural = signs == MixedSigns::natural && std::ranges::all_of(dtypes, &Dtype::is_integer) &&
                          std::ranges::count(dtypes, Dtype(SERRATE_UINT64)) > 0;
  if (is_natural) return SERRATE_UINT64;
  Dtype common = dtypes[0];
  for (const Dtype& dtype : dtypes) {
    if (!dtype.is_time()) {
      common = promote(common, dtype);
    } else if (dtype != common) {
      common.unit = unit_for_both(common, dtype).value_or(common.unit);
    }
  }
  return common;
}

// The numbers in a wider dtype, and where that changes them, or null if it cannot.
std::pair<Primitive, Buffer> widened(const Primitive& numbers, const Dtype& dtype) {
  if (dtype.is_time()) {
    const ConvertedTime converted = convert_time(numbers, dtype);
    const bool is_coarser = numbers.dtype.unit == "ns" && dtype.unit == "us";
    return {converted.time,
            is_coarser ? differs(numbers.data % 1000, 0) & differs(numbers.data, kNotATime) : converted.overflows};
  }
  const Primitive wide = convert(numbers, dtype);
  if (!numbers.dtype.is_integer()) return {wide, {}};
  if (dtype.is_unsigned()) return {wide, numbers.dtype.is_unsigned() ? Buffer() : numbers.data < 0};
  return {wide, !dtype.is_integer() && numbers.dtype.bytes() == 8 ? rounds_as_float(numbers) : Buffer()};
}

void widen_decimals(std::vector<Content>& pieces) {
  std::optional<DecimalType> common;
  for (const Content& piece : pieces) {
    if (const auto type = decimal_type(without_option(piece))) common = common_decimal(common.value_or(*type), *type);
  }
  for (Content& piece : pieces) {
    if (!common || !decimal_type(without_option(piece))) continue;
    const Buffer valid = validity(piece);
    piece = make_option(valid, convert_decimals(without_option(piece), *common, {.live = valid}), piece.parameters());
  }
}

void widen_numbers(std::vector<Content>& pieces, const std::string& field, MixedSigns signs) {
  widen_decimals(pieces);
  std::vector<Dtype> dtypes;
  for (const Content& piece : pieces) {
    if (const Content values = without_option(piece); values.primitive()) dtypes.push_back(values.primitive()->dtype);
  }
  if (dtypes.empty()) return;
  Dtype dtype = widest(dtypes, signs);
  const auto far = std::ranges::find_if(
      pieces, [](const Content& piece) { return !without_option(piece).parameters().json(kFarLabel).empty(); });
  const std::string label = far == pieces.end() ? "null" : without_option(*far).parameters().json(kFarLabel);
  if (far != pieces.end() && dtype.unit == "ns") dtype.unit = "us";
  for (Content& piece : pieces) {
    const Content values = without_option(piece);
    if (values.primitive() == nullptr || values.primitive()->dtype == dtype) continue;
    auto [numbers, changes] = widened(*values.primitive(), dtype);
    if (changes) {
      const std::string what = field.empty() ? "the data" : "the field " + quote(field);
      const std::string problem = dtype.is_unsigned()
                                      ? what +
                                            " has negative numbers in one file and numbers from 2^63 up in another, "
                                            "and no integer dtype holds both; write them as floats"
                                      : fmt::format(
                                            "{} is {} in one file and widens to {}, which cannot hold one of its "
                                            "values; read the files apart and use values_astype",
                                            what, values.primitive()->dtype.name(), dtype.name());
      numbers.data = check_never(numbers.data, both(changes, validity(piece)), problem);
    }
    Parameters parameters = values.parameters();
    parameters.set(kFarLabel, label);
    piece = make_option(validity(piece), make_primitive(numbers, parameters), piece.parameters());
  }
}

}  // namespace

Content join_pieces(const std::vector<Content>& pieces, MixedSigns signs) {
  if (pieces.size() == 1) return pieces[0];
  const std::string type = type_of(pieces[0]);
  if (std::ranges::all_of(pieces, [&type](const Content& piece) { return type_of(piece) == type; })) {
    return join_of_one_type(pieces);
  }
  return merge_by_kind(pieces, [signs](auto& column, const auto& field) { widen_numbers(column, field, signs); });
}

Content join_pieces(const std::vector<Content>& pieces, const std::vector<Content>& empty, MixedSigns signs) {
  if (pieces.empty() || empty.empty()) return join_pieces(pieces.empty() ? empty : pieces, signs);
  Content joined = join_pieces(pieces, signs);
  const Content own = without_option(blank_content(joined));
  const Content others = without_option(join_pieces(empty, signs));
  if (own.record() == nullptr || own.record()->is_tuple || others.record() == nullptr) return joined;
  Record all = *own.record();
  for (const std::string& name : others.record()->names) {
    if (all.find(name)) continue;
    all.names.push_back(name);
    all.fields.push_back(others.record()->fields[others.record()->index(name)]);
  }
  if (all.names == own.record()->names) return joined;
  return join_pieces({make_record(own.device(), 0, all.fields, all.names, own.parameters()), joined}, signs);
}

Array join_rows(const std::vector<Array>& pieces) {
  return pieces.size() == 1 ? pieces[0] : wrap(join_pieces(Call("concatenate", pieces).contents()));
}

}  // namespace serrate
