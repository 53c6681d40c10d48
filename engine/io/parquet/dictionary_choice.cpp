#include "io/parquet/dictionary_choice.hpp"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace serrate::files {
namespace {

using std::int64_t;

// A dictionary of fewer values costs little.
constexpr int64_t kFewestValues = 1 << 12;
// The sample is as large as it takes to hold this many equal pairs, if every value comes twice.
constexpr double kPairs = 32;

/// The bytes of one value, or none for a type that is not sampled.
std::string_view bytes_at(const arrow::Array& leaf, int64_t index) {
  const arrow::Type::type type = leaf.type_id();
  if (arrow::is_binary_like(type)) return static_cast<const arrow::BinaryArray&>(leaf).GetView(index);
  if (arrow::is_large_binary_like(type)) return static_cast<const arrow::LargeBinaryArray&>(leaf).GetView(index);
  const int width = leaf.type()->byte_width();
  if (width <= 0 || type == arrow::Type::DICTIONARY) return {};
  return {leaf.data()->GetValues<char>(1, (leaf.offset() + index) * width), static_cast<std::size_t>(width)};
}

bool hardly_repeats(const arrow::Array& leaf) {
  const auto values = static_cast<double>(leaf.length() - leaf.null_count());
  if (values < kFewestValues) return false;
  // The gaps are random, so that neighbours meet in the sample as often as any other two.
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::geometric_distribution<int64_t> gap(std::sqrt(2 * kPairs / values));
  std::vector<std::size_t> hashes;
  double bits = 0;
  for (int64_t index = gap(random); index < leaf.length(); index += 1 + gap(random)) {
    if (leaf.IsNull(index)) continue;
    const std::string_view bytes = bytes_at(leaf, index);
    hashes.push_back(std::hash<std::string_view>()(bytes));
    bits += 8.0 * static_cast<double>(bytes.size());
  }
  std::ranges::sort(hashes);
  double repeats = 0;
  double repeated_values = 0;
  for (std::size_t k = 1; k < hashes.size(); ++k) {
    if (hashes[k] != hashes[k - 1]) continue;
    ++repeats;
    if (k == 1 || hashes[k] != hashes[k - 2]) ++repeated_values;
  }
  // A few common values show in the first share, and many rare ones in the second.
  const auto count = static_cast<double>(hashes.size());
  const double saved_share = repeats / count + repeated_values / kPairs;
  // Each value would get an index.
  return saved_share < 0.5 && saved_share * bits / count < std::log2(values);
}

template <class Lists>
std::shared_ptr<arrow::Array> items_of(const arrow::Array& array) {
  const auto& lists = static_cast<const Lists&>(array);
  if (lists.length() == 0) return lists.values()->Slice(0, 0);
  return lists.values()->Slice(lists.value_offset(0), lists.value_offset(lists.length()) - lists.value_offset(0));
}

void judge_leaves(const arrow::Array& array, std::vector<bool>& verdicts) {
  switch (array.type_id()) {
    case arrow::Type::EXTENSION:
      return judge_leaves(*static_cast<const arrow::ExtensionArray&>(array).storage(), verdicts);
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      return judge_leaves(*items_of<arrow::ListArray>(array), verdicts);
    case arrow::Type::LARGE_LIST:
      return judge_leaves(*items_of<arrow::LargeListArray>(array), verdicts);
    case arrow::Type::FIXED_SIZE_LIST:
      return judge_leaves(*items_of<arrow::FixedSizeListArray>(array), verdicts);
    case arrow::Type::LIST_VIEW:
    case arrow::Type::LARGE_LIST_VIEW:
      // Views may repeat their items.
      return judge_leaves(*arrow::MakeArray(array.data()->child_data[0])->Slice(0, 0), verdicts);
    case arrow::Type::STRUCT:
      for (const auto& field : static_cast<const arrow::StructArray&>(array).fields()) judge_leaves(*field, verdicts);
      return;
    default:
      verdicts.push_back(hardly_repeats(array));
  }
}

}  // namespace

std::vector<bool> leaves_that_hardly_repeat(const arrow::RecordBatch& rows) {
  std::vector<bool> verdicts;
  for (const auto& column : rows.columns()) judge_leaves(*column, verdicts);
  return verdicts;
}

}  // namespace serrate::files
