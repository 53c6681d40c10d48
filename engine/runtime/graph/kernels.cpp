#include "runtime/graph/kernels.hpp"

#include <serrate/sdk/types.hpp>

#include "runtime/graph/expression.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/plan/filters.hpp"

namespace serrate {
namespace {

using std::int64_t;
using Values = std::vector<Stored>;

// `needs` are materialized, and `results` fused. Either may hold nulls.
std::shared_ptr<Task> make_task(std::initializer_list<Buffer> needs, std::initializer_list<Buffer> results = {},
                                const Buffer& present = {}) {
  auto task = std::make_shared<Task>();
  for (const Buffer& need : needs) task->needs.push_back(need.node());
  for (const Buffer& result : results) {
    if (result) task->results.push_back(result.node());
  }
  task->present = present.node();
  bound_depth({.kind = Recipe::Kind::task, .task = task});
  return task;
}

const Stored& stored(const Buffer& buffer) { return buffer.node()->stored(); }

int64_t* integers(const Stored& value) { return static_cast<int64_t*>(value.memory.get()); }

Stored allocate(Device& device, int64_t count, serrate_dtype dtype) { return {device.allocate(count, dtype), count}; }

serrate_lists lists_of(const Buffer& offsets) {
  if (!offsets) return {nullptr, 1};
  return {integers(stored(offsets)), stored(offsets).count - 1};
}

Length list_count(const Buffer& offsets) { return offsets ? offsets.length() - 1 : Length(1); }

Buffer scan(const Buffer& values, const Buffer& offsets, bool leading_zero) {
  Device& device = values.device();
  const serrate_dtype dtype = sdk::value_type(values.dtype());
  const int extra = leading_zero ? 1 : 0;
  const auto task = make_task({offsets}, {values});
  task->run = [&device, dtype, offsets, extra](const serrate_program& program, const auto&) {
    Stored output = allocate(device, program.length + extra, dtype);
    device.launch(
        serrate_scan_args{sizeof(serrate_scan_args), &program, lists_of(offsets), output.memory.get(), extra});
    return Values{std::move(output)};
  };
  return buffer_output(task, device, dtype, values.length() + extra);
}

struct Reduction {
  std::shared_ptr<Task> task;
  Buffer result;
};

// A second output that the caller adds to the task takes the imaginary parts or, without those, the `found` flags.
Reduction start_reduction(serrate_reducer reducer, const Buffer& values, const Buffer& imaginary, const Buffer& offsets,
                          const Buffer& present) {
  Device& device = values.device();
  const bool ranks = reducer == SERRATE_REDUCE_ARGMIN || reducer == SERRATE_REDUCE_ARGMAX;
  const serrate_dtype dtype = ranks ? SERRATE_INT64 : sdk::value_type(values.dtype());
  const auto task = make_task({offsets}, {values, imaginary}, present);
  task->run = [&device, dtype, reducer, offsets, &outputs = task->outputs](const serrate_program& program,
                                                                           const auto&) {
    const serrate_lists lists = lists_of(offsets);
    Values results{allocate(device, lists.count, dtype)};
    serrate_reduce_args args{sizeof args, &program, lists, results[0].memory.get(), nullptr, reducer};
    if (program.result_count == 2) {
      args.imaginary = results.emplace_back(allocate(device, lists.count, dtype)).memory.get();
    } else if (const NodePtr flags = outputs.size() == 2 ? outputs[1].lock() : nullptr; flags && !flags->ready()) {
      results.push_back(allocate(device, lists.count, SERRATE_BOOL));
      args.found = static_cast<std::uint8_t*>(results[1].memory.get());
    }
    device.launch(args);
    return results;
  };
  return {task, buffer_output(task, device, dtype, list_count(offsets))};
}

// The narrowest dtype that the sort kernel takes and that holds these values.
serrate_dtype sortable(serrate_dtype dtype) {
  if (dtype == SERRATE_FLOAT16) return SERRATE_FLOAT32;
  if (dtype == SERRATE_UINT32) return SERRATE_INT64;
  return sdk::item_size(dtype) < 4 ? SERRATE_INT32 : dtype;
}

Buffer sort(const Buffer& given, const Buffer& offsets, bool descending, bool ranks) {
  Device& device = given.device();
  const Buffer values = convert(given, sortable(given.dtype()));
  const serrate_dtype dtype = ranks ? SERRATE_INT64 : values.dtype();
  const auto task = make_task({values, offsets});
  task->run = [=, &device](const auto&, const auto&) {
    const serrate_input input{stored(values).memory.get(), stored(values).count, values.dtype(), 0};
    Stored output = allocate(device, input.length, dtype);
    device.launch(serrate_sort_args{sizeof(serrate_sort_args), input, lists_of(offsets), output.memory.get(),
                                    descending ? 1 : 0, ranks ? 1 : 0});
    return Values{std::move(output)};
  };
  return buffer_output(task, device, dtype, values.length());
}

// A compaction is given room for every item. If it keeps few of many, they move to memory of their own size.
Stored shrink(Device& device, const Stored& roomy, int64_t count, serrate_dtype dtype) {
  constexpr int64_t kSmallWaste = 1 << 16;
  if (count > roomy.count / 4 || roomy.count - count < kSmallWaste) return {roomy.memory, count};
  Stored tight = allocate(device, count, dtype);
  device.copy(tight.memory.get(), roomy.memory.get(), count * sdk::item_size(dtype), SERRATE_COPY_WITHIN);
  return tight;
}

// The count, the kept items of each result, and the new offsets if there are lists.
Values keep_present(Device& device, const Buffer& offsets, const serrate_program& program,
                    std::span<const serrate_dtype> dtypes) {
  const serrate_lists lists = lists_of(offsets);
  Values values(1);
  std::vector<serrate_output> outputs;
  for (const serrate_dtype dtype : dtypes) {
    outputs.push_back({values.emplace_back(allocate(device, program.length, dtype)).memory.get(), dtype, 0});
  }
  const Stored new_offsets = allocate(device, offsets ? lists.count + 1 : 0, SERRATE_INT64);
  int64_t count = 0;
  device.launch(serrate_compact_args{sizeof(serrate_compact_args), &program, outputs.data(), lists,
                                     integers(new_offsets), &count});
  values[0].count = count;
  for (std::size_t k = 0; k < dtypes.size(); ++k) values[k + 1] = shrink(device, values[k + 1], count, dtypes[k]);
  if (offsets) values.push_back(new_offsets);
  return values;
}

}  // namespace

Buffer offsets_from_counts(const Buffer& counts) { return scan(counts, {}, true); }

Buffer prefix_sums(const Buffer& values, const Buffer& offsets) { return scan(values, offsets, false); }

Compaction compact(const Buffer& keep, const Buffer& offsets) {
  Device& device = keep.device();
  const auto task = make_task({offsets}, {iota(device, keep.length())}, keep);
  task->kept_values = std::bind_front(keep_present, std::ref(device), offsets);
  task->run = [&device, offsets](const serrate_program& program, const auto&) {
    return keep_present(device, offsets, program, std::array{SERRATE_INT64});
  };
  const Length count = length_output(task);
  Compaction result{buffer_output(task, device, SERRATE_INT64, count)};
  if (offsets) {
    result.offsets = buffer_output(task, device, SERRATE_INT64, offsets.length());
    result.kept.node()->within = {offsets.id(), list_of(result.offsets, count).node()};
  }
  return result;
}

Buffer true_positions(const Buffer& mask) {
  static std::mutex mutex;
  Buffer fresh = compact(mask, {}).kept;
  const std::scoped_lock lock(mutex);
  if (NodePtr earlier = mask.node()->kept.lock()) return Buffer(std::move(earlier));
  mask.node()->kept = fresh.node();
  return fresh;
}

Buffer reduce(serrate_reducer reducer, const Buffer& values, const Buffer& offsets, const Buffer& present) {
  return start_reduction(reducer, values, {}, offsets, present).result;
}

Extremes find_extremes(serrate_reducer reducer, const Buffer& values, const Buffer& offsets, const Buffer& present,
                       const Buffer& found) {
  const auto [task, best] = start_reduction(reducer, values, {}, offsets, present);
  if (!found) return {best, buffer_output(task, best.device(), SERRATE_BOOL, best.length())};
  task->outputs.push_back(found.node());
  task->has_by_product = true;
  return {best, found};
}

std::pair<Buffer, Buffer> complex_product(const Buffer& real, const Buffer& imaginary, const Buffer& offsets,
                                          const Buffer& present) {
  const auto [task, first] = start_reduction(SERRATE_REDUCE_COMPLEX_PRODUCT, real, imaginary, offsets, present);
  return {first, buffer_output(task, first.device(), first.dtype(), first.length())};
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
  Device& device = base.device();
  const auto task = make_task({positions, values}, {base});
  task->run = [=, &device](const serrate_program& program, const auto&) {
    Stored output = allocate(device, program.length, SERRATE_INT64);
    const serrate_output fill{output.memory.get(), SERRATE_INT64, 0};
    device.launch(serrate_map_args{sizeof(serrate_map_args), &program, &fill});
    device.launch(serrate_scatter_args{sizeof(serrate_scatter_args), integers(stored(values)),
                                       integers(stored(positions)), stored(values).count, integers(output),
                                       output.count});
    return Values{std::move(output)};
  };
  return buffer_output(task, device, SERRATE_INT64, base.length());
}

Buffer search(const Buffer& sorted, const Buffer& sorted_offsets, const Buffer& needles, const Buffer& needle_offsets,
              bool right) {
  Device& device = sorted.device();
  const auto task = make_task({sorted, sorted_offsets, needles, needle_offsets});
  task->run = [=, &device](const auto&, const auto&) {
    Stored output = allocate(device, stored(needles).count, SERRATE_INT64);
    device.launch(serrate_search_args{sizeof(serrate_search_args), integers(stored(sorted)), stored(sorted).count,
                                      lists_of(sorted_offsets), integers(stored(needles)), output.count,
                                      lists_of(needle_offsets), integers(output), right ? 1 : 0});
    return Values{std::move(output)};
  };
  return buffer_output(task, device, SERRATE_INT64, needles.length());
}

Buffer fill_bins(const Buffer& values, const Buffer& weights, const Buffer& present, const Binning& binning) {
  // What a filter drops can be absent instead.
  if (const auto filter = weights ? nullptr : pending_filter(values.length())) {
    if (const auto all = before_filter(*filter, std::array{values.node(), present.node()})) {
      return fill_bins((*all)[0], {}, both(Buffer(filter->present), (*all)[1]), binning);
    }
  }
  Device& device = values.device();
  const int64_t count = (binning.bins + 2) * (weights ? SERRATE_WEIGHT_LIMBS : 1);
  const auto task = make_task({}, {values, weights}, present);
  task->run = [&device, count, binning](const serrate_program& program, const auto&) {
    Stored output = allocate(device, count, SERRATE_INT64);
    device.launch(serrate_histogram_args{sizeof(serrate_histogram_args), &program, binning.bins, binning.low,
                                         binning.high, integers(output)});
    return Values{std::move(output)};
  };
  return buffer_output(task, device, SERRATE_INT64, count);
}

}  // namespace serrate
