// What can be done with any result of a query.
#include <algorithm>
#include <serrate/query.hpp>
#include <set>

#include "base/text.hpp"
#include "layout/host_content.hpp"
#include "layout/packing/tight.hpp"
#include "ops/call.hpp"
#include "ops/histogram/bins.hpp"
#include "runtime/device/device.hpp"
#include "runtime/plan/print.hpp"

namespace serrate {
namespace {

// What a result holds, at any depth.
struct Leaves {
  std::vector<Histogram> histograms;
  std::vector<Buffer> buffers;
  /// The backends of the arrays.
  std::set<Device*> devices;

  explicit Leaves(const Result& result) { add(result); }

  void add(const Result& result) {
    if (const auto* several = std::get_if<Result::Items>(&result.value)) {
      for (const Result& item : several->items) add(item);
    } else if (const auto* histogram = std::get_if<Histogram>(&result.value)) {
      histograms.push_back(*histogram);
      if (Buffer output = HistogramBins::output_of(*histogram)) buffers.push_back(std::move(output));
    } else if (const Content& content = std::get<Array>(result.value).state().content) {
      for (Buffer& buffer : buffers_to_store(content)) buffers.push_back(std::move(buffer));
      devices.insert(&content.device());
    }
  }
};

void tighten_arrays(Result& result, Tightener& tighten) {
  if (auto* array = std::get_if<Array>(&result.value)) *array = tightened(*array, tighten);
  if (auto* several = std::get_if<Result::Items>(&result.value)) {
    for (Result& item : several->items) tighten_arrays(item, tighten);
  }
}

Value value_of(const Result& result) {
  if (const auto* array = std::get_if<Array>(&result.value)) return array->to_list();
  if (const auto* histogram = std::get_if<Histogram>(&result.value)) return histogram->to_value();
  const auto& [items, names] = std::get<Result::Items>(result.value);
  Value::Record record;
  Value::Tuple tuple;
  for (std::size_t k = 0; k < items.size(); ++k) {
    if (names) {
      record.emplace_back((*names)[k], value_of(items[k]));
    } else {
      tuple.items.push_back(value_of(items[k]));
    }
  }
  return names ? Value(std::move(record)) : Value(std::move(tuple));
}

}  // namespace

Result materialize(const Result& result) {
  const Leaves leaves(result);
  materialize(leaves.buffers);
  HistogramBins::fill(leaves.histograms);
  Result tight = result;
  Tightener tighten;
  tighten_arrays(tight, tighten);
  for (Device* device : leaves.devices) device->synchronize();
  return tight;
}

std::string plan(const Result& result) { return print_plan(Leaves(result).buffers); }

Value to_value(const Result& result) {
  HistogramBins::fill(Leaves(result).histograms);
  return value_of(result);
}

std::string digest(const Result& result) {
  if (const auto* array = std::get_if<Array>(&result.value)) return digest(*array);
  const auto* several = std::get_if<Result::Items>(&result.value);
  // A histogram's JSON spells out every bit: its floats round-trip, and its only NaN is the canonical one.
  if (several == nullptr) return digest_of("histogram " + to_json(to_value(result)));
  std::string parts = "items";
  for (std::size_t k = 0; k < several->items.size(); ++k) {
    parts += " " + (several->names ? quote((*several->names)[k]) : "") + digest(several->items[k]);
  }
  return digest_of(parts);
}

std::string to_string(const Result& result, int width) {
  constexpr int kRows = 20;
  if (const auto* array = std::get_if<Array>(&result.value)) return to_string(*array, kRows, width);
  if (const auto* histogram = std::get_if<Histogram>(&result.value)) return to_string(*histogram, width);
  const auto& [items, names] = std::get<Result::Items>(result.value);
  const auto is_literal = [](const Result& item) {
    const auto* array = std::get_if<Array>(&item.value);
    return array != nullptr && array->state().literal;
  };
  if (std::all_of(items.begin(), items.end(), is_literal)) return to_json(to_value(result));
  std::string text;
  for (std::size_t k = 0; k < items.size(); ++k) {
    text += (k == 0 ? "" : "\n\n") + (names ? printable((*names)[k]) + ":\n" : "") + to_string(items[k], width);
  }
  return text;
}

}  // namespace serrate
