#include "runtime/plan/run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <serrate/error.hpp>
#include <serrate/sdk/types.hpp>

#include "base/text.hpp"
#include "runtime/graph/download.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/plan/profile.hpp"

namespace serrate {
namespace {

using std::int64_t;
using Values = std::vector<Stored>;

const Stored& stored(const Buffer& buffer) { return buffer.node()->stored(); }

int64_t* integers(const Stored& value) { return static_cast<int64_t*>(value.memory.get()); }

serrate_lists lists_of(const Buffer& offsets) {
  if (!offsets) return {nullptr, 1};
  return {integers(stored(offsets)), stored(offsets).count - 1};
}

Origin origin_of(const NodePtr& node) {
  const auto recipe = node->recipe();
  return recipe ? recipe->origin : Origin();
}

Stored integer_in(const HostItems& one) {
  return {nullptr, static_cast<int64_t>(sdk::load_word(one.data.get(), one.dtype, 0))};
}

// The last part may be empty, so that the number of outputs is a plain quotient.
Buffer fill_in_parts(const task::Fill& whole, int64_t length) {
  std::vector<Buffer> outputs;
  for (int64_t start = 0; start <= length; start += SERRATE_MAX_WEIGHTED_LENGTH) {
    const int64_t count = std::min(length - start, SERRATE_MAX_WEIGHTED_LENGTH);
    const auto part = [&](const Buffer& buffer) { return buffer ? slice(buffer, start, count) : buffer; };
    const task::Fill fill{part(whole.values), part(whole.weights), part(whole.present), whole.binning, true};
    outputs.push_back(buffer_output(std::make_shared<Task>(fill), whole.values.device(), SERRATE_INT64, fill.words()));
  }
  return join(outputs);
}

// Has a method for each kind of task, which returns one value for each output.
class Runner {
 public:
  Runner(Compiler* compiler, const Origin& origin)
      : program_(compiler != nullptr ? &compiler->program() : nullptr), meter_(origin) {
    if (meter_ && compiler != nullptr) meter_.note_fused(compiler->origins());
  }

  Values run(const Task& task, const Demand& demand) {
    task_ = &task;
    demand_ = &demand;
    return std::visit([this](const auto& step) { return run(step); }, task.step);
  }

  Values map(std::span<const NodePtr> group) {
    Device& device = *group[0]->device;
    Values values;
    std::vector<serrate_output> outputs;
    for (const NodePtr& node : group) {
      outputs.push_back(
          {values.emplace_back(allocate(device, program_->length, node->dtype)).memory.get(), node->dtype, 0});
    }
    launch(device, "map", serrate_map_args{sizeof(serrate_map_args), program_, outputs.data()});
    return values;
  }

  // The count, the kept items of each result, and the new offsets if there are lists.
  Values compact(const task::Compact& t, std::span<const serrate_dtype> dtypes) {
    Device& device = t.keep.device();
    const serrate_lists lists = lists_of(t.offsets);
    Values values(1);
    std::vector<serrate_output> outputs;
    for (const serrate_dtype dtype : dtypes) {
      outputs.push_back({values.emplace_back(allocate(device, program_->length, dtype)).memory.get(), dtype, 0});
    }
    const Stored new_offsets = allocate(device, t.offsets ? lists.count + 1 : 0, SERRATE_INT64);
    int64_t count = 0;
    launch(device, "compact",
           serrate_compact_args{sizeof(serrate_compact_args), program_, outputs.data(), lists, integers(new_offsets),
                                &count});
    values[0].count = count;
    for (std::size_t k = 0; k < dtypes.size(); ++k) values[k + 1] = shrink(device, values[k + 1], count, dtypes[k]);
    if (t.offsets) values.push_back(new_offsets);
    return values;
  }

 private:
  Stored allocate(Device& device, int64_t count, serrate_dtype dtype) {
    Stored fresh{device.allocate(count, dtype), count};
    meter_.note_allocated(count * sdk::item_size(dtype));
    return fresh;
  }

  template <class Args>
  void launch(Device& device, const char* kernel, const Args& args) {
    device.launch(args);
    meter_.note_launch(device, kernel);
  }

  // A compaction is given room for every item. If it keeps few of many, they move to memory of their own size.
  Stored shrink(Device& device, const Stored& roomy, int64_t count, serrate_dtype dtype) {
    constexpr int64_t kSmallWaste = 1 << 16;
    if (count > roomy.count / 4 || roomy.count - count < kSmallWaste) return {roomy.memory, count};
    Stored tight = allocate(device, count, dtype);
    device.copy(tight.memory.get(), roomy.memory.get(), count * sdk::item_size(dtype), SERRATE_COPY_WITHIN);
    return tight;
  }

  // Computes a buffer that a task defines as it runs. That work is measured by itself.
  Values nested(const std::function<Buffer()>& define) {
    const LineScope line(meter_ ? meter_.discard().line : Origin::current().line);
    const Buffer buffer = define();
    materialize({&buffer, 1});
    return {stored(buffer)};
  }

  Values run(const task::Scan& t) {
    Device& device = t.values.device();
    const int extra = t.leading_zero ? 1 : 0;
    Stored output = allocate(device, program_->length + extra, sdk::value_type(t.values.dtype()));
    launch(device, "scan",
           serrate_scan_args{sizeof(serrate_scan_args), program_, lists_of(t.offsets), output.memory.get(), extra});
    return {std::move(output)};
  }

  Values run(const task::Compact& t) { return compact(t, std::array{t.positions.dtype()}); }

  Values run(const task::Reduce& t) {
    Device& device = t.values.device();
    const serrate_lists lists = lists_of(t.offsets);
    Values results{allocate(device, lists.count, t.dtype())};
    serrate_reduce_args args{sizeof args, program_, lists, results[0].memory.get(), nullptr, t.reducer};
    const NodePtr by_product = t.by_product.lock();
    if (t.imaginary) {
      args.imaginary = results.emplace_back(allocate(device, lists.count, t.dtype())).memory.get();
    } else if (is_pending(by_product) || is_pending(Node::find(task_->output(1)))) {
      results.push_back(allocate(device, lists.count, SERRATE_BOOL));
      args.found = static_cast<std::uint8_t*>(results[1].memory.get());
    }
    launch(device, "reduce", args);
    if (by_product && results.size() > 1) by_product->publish(results[1]);
    return results;
  }

  Values run(const task::Sort& t) {
    Device& device = t.values.device();
    const serrate_input input{stored(t.values).memory.get(), stored(t.values).count, t.values.dtype(), 0};
    Stored output = allocate(device, input.length, t.ranks ? SERRATE_INT64 : t.values.dtype());
    launch(device, "sort",
           serrate_sort_args{sizeof(serrate_sort_args), input, lists_of(t.offsets), output.memory.get(),
                             t.descending ? 1 : 0, t.ranks ? 1 : 0});
    return {std::move(output)};
  }

  Values run(const task::Scatter& t) {
    Device& device = t.base.device();
    Stored output = allocate(device, program_->length, SERRATE_INT64);
    const serrate_output fill{output.memory.get(), SERRATE_INT64, 0};
    launch(device, "map", serrate_map_args{sizeof(serrate_map_args), program_, &fill});
    launch(device, "scatter",
           serrate_scatter_args{sizeof(serrate_scatter_args), integers(stored(t.values)), integers(stored(t.positions)),
                                stored(t.values).count, integers(output), output.count});
    return {std::move(output)};
  }

  Values run(const task::Search& t) {
    Device& device = t.sorted.device();
    Stored output = allocate(device, stored(t.needles).count, SERRATE_INT64);
    launch(device, "search",
           serrate_search_args{sizeof(serrate_search_args), integers(stored(t.sorted)), stored(t.sorted).count,
                               lists_of(t.sorted_offsets), integers(stored(t.needles)), output.count,
                               lists_of(t.needle_offsets), integers(output), t.right ? 1 : 0});
    return {std::move(output)};
  }

  Values run(const task::Fill& t) {
    if (t.weights && !t.is_part && program_->length >= SERRATE_MAX_WEIGHTED_LENGTH) {
      return nested([&] { return fill_in_parts(t, program_->length); });
    }
    Device& device = t.values.device();
    const auto& [bins, low, high] = t.binning;
    Stored output = allocate(device, t.words(), SERRATE_INT64);
    launch(device, "histogram",
           serrate_histogram_args{sizeof(serrate_histogram_args), program_, bins, low, high, integers(output)});
    return {std::move(output)};
  }

  static Values run(const task::Fetch& t) { return {integer_in(download({&t.one, 1})[0])}; }

  Values run(const task::Transfer& t) {
    const HostItems items =
        t.source.device().is_host() ? HostItems{stored(t.source).memory} : download({&t.source, 1})[0];
    const int64_t count = stored(t.source).count;
    return {{t.target->adopt(items.data, count, t.source.dtype()), count}};
  }

  // Returns whether the part was pending, and one program could compute it.
  bool compute_into(void* memory, const Buffer& part) {
    if (part.is_materialized()) return false;
    Compiler compiler({&part.node(), 1}, part.length().get());
    if (!compiler.missing().empty()) return false;
    if (meter_) meter_.note_fused(compiler.origins());
    const serrate_output output{memory, part.dtype(), 0};
    launch(part.device(), "map", serrate_map_args{sizeof(serrate_map_args), &compiler.program(), &output});
    return true;
  }

  Values run(const task::Join& t) {
    Device& device = t.parts[0].device();
    Stored output = allocate(device, t.length.get(), t.dtype);
    auto* next = static_cast<char*>(output.memory.get());
    for (const Buffer& part : t.parts) {
      const int64_t bytes = part.length().get() * sdk::item_size(part.dtype());
      if (!compute_into(next, part)) {
        materialize({&part, 1});
        device.copy(next, stored(part).memory.get(), bytes, SERRATE_COPY_WITHIN);
      }
      next += bytes;
    }
    return {std::move(output)};
  }

  static Values run(const task::Arithmetic& t) { return {{nullptr, t.value()}}; }

  Values run(const task::Load& t) {
    const HostItems& items = t.arrival->items = t.generate(*demand_);
    if (items.data) meter_.note_loaded(items.length * sdk::item_size(items.dtype));
    return {{nullptr, items.length}};
  }

  static Values run(const task::Upload& t) {
    const auto& [name, dtype, items] = *t.arrival;
    const int64_t length = t.length.get();
    if (items.dtype != dtype) {
      throw Error(ErrorKind::type, fmt::format("buffer {} holds {} where {} is expected", quote(name),
                                               dtype_name(items.dtype), dtype_name(dtype)));
    }
    if (items.length < length) {
      throw Error(ErrorKind::value,
                  fmt::format("buffer {} has {} and needs {}", quote(name), counted(items.length, "item"), length));
    }
    return {{t.target->adopt(items.data, length, dtype), length}};
  }

  Values run(const task::Callback& t) {
    if (const auto* define = std::get_if<std::function<Buffer()>>(&t.function)) return nested(*define);
    return {{nullptr, std::get<std::function<int64_t()>>(t.function)()}};
  }

  const serrate_program* program_;
  const Task* task_ = nullptr;
  const Demand* demand_ = nullptr;
  Meter meter_;
};

void publish(const Task& task, std::size_t which, Stored value) {
  if (const NodePtr output = Node::find(task.output(which))) output->publish(std::move(value));
}

}  // namespace

void run_task(const Task& task, Compiler* compiler, const Demand& demand, const Origin& origin) {
  Values values = Runner(compiler, origin).run(task, demand);
  for (std::size_t k = 0; k < values.size(); ++k) publish(task, k, std::move(values[k]));
}

void run_fetches(std::span<const NodePtr> lengths) {
  std::vector<NodePtr> pending;
  std::vector<Buffer> sources;
  for (const NodePtr& length : lengths) {
    const auto recipe = length->recipe();
    if (!recipe || std::ranges::find(pending, length) != pending.end()) continue;
    pending.push_back(length);
    sources.push_back(recipe->task_as<task::Fetch>()->one);
  }
  const std::vector<HostItems> items = download(sources);
  for (std::size_t k = 0; k < items.size(); ++k) {
    pending[k]->publish(integer_in(items[k]));
  }
}

void run_map(std::span<const NodePtr> group, Compiler& compiler) {
  Values values = Runner(&compiler, origin_of(group[0])).map(group);
  for (std::size_t k = 0; k < group.size(); ++k) group[k]->publish(std::move(values[k]));
}

void run_filter(const Task& filter, std::span<const NodePtr> group, Compiler& compiler) {
  std::vector<serrate_dtype> dtypes;
  for (const NodePtr& node : group) dtypes.push_back(node->dtype);
  Values values = Runner(&compiler, origin_of(group[0])).compact(*filter.as<task::Compact>(), dtypes);
  publish(filter, 0, values[0]);
  if (values.size() > group.size() + 1) publish(filter, 2, values.back());
  for (std::size_t k = 0; k < group.size(); ++k) group[k]->publish(std::move(values[k + 1]));
}

}  // namespace serrate
