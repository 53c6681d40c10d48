#include "runtime/graph/kernels.hpp"

#include <serrate/sdk/types.hpp>

#include "runtime/graph/expression.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/plan/filters.hpp"

namespace serrate {
namespace {

using std::int64_t;

Length list_count(const Buffer& offsets) { return offsets ? offsets.length() - 1 : Length(1); }

Buffer scan(const Buffer& values, const Buffer& offsets, bool leading_zero) {
  return buffer_output(std::make_shared<Task>(task::Scan{values, offsets, leading_zero}), values.device(),
                       sdk::value_type(values.dtype()), values.length() + (leading_zero ? 1 : 0));
}

// The reduction's own result, and its second output if that has a dtype.
std::pair<Buffer, Buffer> reduction(const task::Reduce& step, std::optional<serrate_dtype> second = std::nullopt) {
  const auto task = std::make_shared<Task>(step);
  Device& device = step.values.device();
  const Length count = list_count(step.offsets);
  return {buffer_output(task, device, step.dtype(), count),
          second ? buffer_output(task, device, *second, count, 1) : Buffer()};
}

// The narrowest dtype that the sort kernel takes and that holds these values.
serrate_dtype sortable(serrate_dtype dtype) {
  if (dtype == SERRATE_FLOAT16) return SERRATE_FLOAT32;
  if (dtype == SERRATE_UINT32) return SERRATE_INT64;
  return sdk::item_size(dtype) < 4 ? SERRATE_INT32 : dtype;
}

Buffer sort(const Buffer& given, const Buffer& offsets, bool descending, bool ranks) {
  const Buffer values = convert(given, sortable(given.dtype()));
  return buffer_output(std::make_shared<Task>(task::Sort{values, offsets, descending, ranks}), given.device(),
                       ranks ? SERRATE_INT64 : values.dtype(), values.length());
}

}  // namespace

Buffer offsets_from_counts(const Buffer& counts) { return scan(counts, {}, true); }

Buffer prefix_sums(const Buffer& values, const Buffer& offsets) { return scan(values, offsets, false); }

Compaction compact(const Buffer& keep, const Buffer& offsets) {
  Device& device = keep.device();
  const auto task_for = [&](serrate_dtype dtype) {
    const Buffer index = instruction(device, dtype, keep.length(), {.op = SERRATE_OP_INDEX});
    return std::make_shared<Task>(task::Compact{index, keep, offsets});
  };
  // Narrow positions take half the memory. But the same filter may be alive from before its length was known.
  TaskPtr task = task_for(SERRATE_INT64);
  const bool is_narrow = keep.length().known().value_or(INT64_MAX) <= INT32_MAX && !Node::find(task->output(1));
  if (is_narrow) task = task_for(SERRATE_INT32);
  const Length count = length_output(task);
  const Buffer kept = buffer_output(task, device, is_narrow ? SERRATE_INT32 : SERRATE_INT64, count, 1);
  if (!offsets) return {convert(kept, SERRATE_INT64)};
  const Buffer new_offsets = buffer_output(task, device, SERRATE_INT64, offsets.length(), 2);
  return {within(kept, offsets, list_of(new_offsets, count)), new_offsets};
}

Buffer true_positions(const Buffer& mask) { return compact(mask, {}).kept; }

Buffer reduce(serrate_reducer reducer, const Buffer& values, const Buffer& offsets, const Buffer& present) {
  return reduction({reducer, values, {}, offsets, present}).first;
}

Extremes find_extremes(serrate_reducer reducer, const Buffer& values, const Buffer& offsets, const Buffer& present,
                       const Buffer& found) {
  const auto [best, flags] = reduction({reducer, values, {}, offsets, present, found.node()},
                                       found ? std::nullopt : std::optional(SERRATE_BOOL));
  return {best, found ? found : flags};
}

std::pair<Buffer, Buffer> complex_product(const Buffer& real, const Buffer& imaginary, const Buffer& offsets,
                                          const Buffer& present) {
  return reduction({SERRATE_REDUCE_COMPLEX_PRODUCT, real, imaginary, offsets, present}, sdk::value_type(real.dtype()));
}

std::optional<int64_t> first_true(const Buffer& mask) {
  if (mask.constant() == 0U || mask.length().get() == 0) return std::nullopt;
  const int64_t position = item(reduce(SERRATE_REDUCE_MIN, iota(mask.device(), mask.length()), {}, mask), 0).get();
  return position == INT64_MAX ? std::nullopt : std::optional(position);
}

Buffer sort_values(const Buffer& values, const Buffer& offsets, bool descending) {
  // Narrowing would make a float16 NaN canonical, and a sort keeps bits.
  if (values.dtype() == SERRATE_FLOAT16) {
    const Buffer ranks = sort_ranks(values, offsets, descending);
    return gather(values, offsets ? gather(offsets, list_of(offsets, values.length())) + ranks : ranks);
  }
  return convert(sort(values, offsets, descending, false), values.dtype());
}

Buffer sort_ranks(const Buffer& values, const Buffer& offsets, bool descending) {
  return sort(values, offsets, descending, true);
}

Buffer scatter(const Buffer& base, const Buffer& positions, const Buffer& values) {
  return buffer_output(std::make_shared<Task>(task::Scatter{base, positions, values}), base.device(), SERRATE_INT64,
                       base.length());
}

Buffer search(const Buffer& sorted, const Buffer& sorted_offsets, const Buffer& needles, const Buffer& needle_offsets,
              bool right) {
  return buffer_output(std::make_shared<Task>(task::Search{sorted, sorted_offsets, needles, needle_offsets, right}),
                       sorted.device(), SERRATE_INT64, needles.length());
}

Buffer fill_bins(const Buffer& values, const Buffer& weights, const Buffer& present, const Binning& binning) {
  // What a filter drops can be absent instead.
  if (const auto filter = weights ? nullptr : pending_filter(values.length())) {
    if (const auto all = before_filter(*filter, std::array{values.node(), present.node()})) {
      return fill_bins((*all)[0], {}, both(filter->as<task::Compact>()->keep, (*all)[1]), binning);
    }
  }
  const Length outputs = weights ? values.length() / SERRATE_MAX_WEIGHTED_LENGTH + 1 : Length(1);
  const task::Fill fill{values, weights, present, binning};
  return buffer_output(std::make_shared<Task>(fill), values.device(), SERRATE_INT64, outputs * fill.words());
}

}  // namespace serrate
