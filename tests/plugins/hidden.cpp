// The plugin "hidden": the reference kernels behind the manners of a device, for machines without one. Its addresses
// fault on the host, it refuses the host's, and nothing runs until a call has to wait for a result.
//
// Built with the frozen header in abi_1_0/, it is the plugin "frozen".
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <serrate/sdk/boundary.hpp>
#include <serrate/sdk/types.hpp>
#include <span>
#include <utility>
#include <vector>

#include "kernels.hpp"

namespace {

namespace sdk = serrate::sdk;
using std::int64_t;

// No process can map an address with this bit, and arithmetic within a block keeps it.
constexpr std::uintptr_t kHiddenBit = std::uintptr_t{1} << 54;
constexpr int kFreshByte = 0xcd;
// Waiting work holds on to released memory, so there is a limit to it.
constexpr std::size_t kLongestQueue = 4096;

}  // namespace

struct serrate_context {
  std::mutex mutex;
  sdk::MemoryMeter meter;
  sdk::Cancellation cancellation;
  std::map<std::uintptr_t, std::size_t> blocks;  // Sizes by hidden address.
  std::vector<std::function<void()>> queue;
  std::vector<std::shared_ptr<void>> kept;  // What the queue refers to.

  void finish() {
    const sdk::DefaultFloatMode mode;
    for (const auto& work : std::exchange(queue, {})) work();
    kept.clear();
  }

  template <class T>
  T* keep(const T* items, std::size_t count = 1) {
    const auto copy = std::make_shared<std::vector<T>>(items, items + count);
    kept.push_back(copy);
    return copy->data();
  }

  // Turns a hidden address into the real one, if that many bytes from it are allocated now.
  template <class T>
  void reveal(T*& pointer, int64_t bytes) const {
    if (bytes == 0 && pointer == nullptr) return;
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    auto block = blocks.upper_bound(address);
    if (block == blocks.begin() || (--block, address + bytes > block->first + block->second)) {
      if (bytes != 0) throw std::invalid_argument("it was given memory that is not its own");
    }
    pointer = reinterpret_cast<T*>(address & ~kHiddenBit);
  }

  void reveal(serrate_input& input) const { reveal(input.data, input.length * sdk::item_size(input.dtype)); }

  void reveal(serrate_lists& lists) const {
    if (lists.offsets != nullptr) reveal(lists.offsets, (lists.count + 1) * 8);
  }

  void reveal(const serrate_program*& given) {
    serrate_program* program = keep(given);
    serrate_input* inputs = keep(given->inputs, given->input_count);
    for (int k = 0; k < given->input_count; ++k) reveal(inputs[k]);
    reveal(program->lists);
    program->inputs = inputs;
    program->instructions = keep(given->instructions, given->instruction_count);
    program->results = keep(given->results, given->result_count);
    given = program;
  }

  void reveal(const serrate_output*& given, const serrate_program& program) {
    serrate_output* outputs = keep(given, program.result_count);
    for (int r = 0; r < program.result_count; ++r) {
      reveal(outputs[r].data, program.length * sdk::item_size(outputs[r].dtype));
    }
    given = outputs;
  }
};

namespace {

using Device = serrate_context;

int result_size(const serrate_program& program) {
  return sdk::item_size(program.instructions[program.results[0]].type);
}

void reveal(Device& device, serrate_map_args& args) {
  device.reveal(args.program);
  device.reveal(args.outputs, *args.program);
}

void reveal(Device& device, serrate_scan_args& args) {
  device.reveal(args.program);
  device.reveal(args.lists);
  device.reveal(args.output, (args.program->length + (args.leading_zero != 0 ? 1 : 0)) * result_size(*args.program));
}

void reveal(Device& device, serrate_compact_args& args) {
  device.reveal(args.program);
  device.reveal(args.outputs, *args.program);
  device.reveal(args.lists);
  if (args.new_offsets != nullptr) device.reveal(args.new_offsets, (args.lists.count + 1) * 8);
}

void reveal(Device& device, serrate_reduce_args& args) {
  const bool gives_rank = args.reducer == SERRATE_REDUCE_ARGMIN || args.reducer == SERRATE_REDUCE_ARGMAX;
  const int64_t bytes = args.lists.count * (gives_rank ? 8 : result_size(*args.program));
  device.reveal(args.program);
  device.reveal(args.lists);
  device.reveal(args.output, bytes);
  if (args.imaginary != nullptr) device.reveal(args.imaginary, bytes);
  if (args.found != nullptr) device.reveal(args.found, args.lists.count);
}

void reveal(Device& device, serrate_sort_args& args) {
  device.reveal(args.values);
  device.reveal(args.lists);
  device.reveal(args.output, args.values.length * (args.positions != 0 ? 8 : sdk::item_size(args.values.dtype)));
}

void reveal(Device& device, serrate_scatter_args& args) {
  device.reveal(args.values, args.length * 8);
  device.reveal(args.positions, args.length * 8);
  device.reveal(args.output, args.output_length * 8);
}

void reveal(Device& device, serrate_search_args& args) {
  device.reveal(args.sorted, args.sorted_length * 8);
  device.reveal(args.sorted_lists);
  device.reveal(args.needles, args.needle_length * 8);
  device.reveal(args.needle_lists);
  device.reveal(args.output, args.needle_length * 8);
}

void reveal(Device& device, serrate_histogram_args& args) {
  device.reveal(args.program);
  device.reveal(args.output, (args.bins + 2) * (args.program->result_count == 2 ? SERRATE_WEIGHT_LIMBS : 1) * 8);
}

template <class Body>
serrate_status locked(serrate_context* context, serrate_error* error, const Body& body) {
  return sdk::guarded(error, [&] {
    Device& device = *context;
    const std::scoped_lock lock(device.mutex);
    if (device.queue.size() > kLongestQueue) device.finish();
    body(device);
  });
}

template <auto Kernel, class Args>
serrate_status launch(serrate_context* context, const Args* given, serrate_error* error) {
  return locked(context, error, [given](Device& device) {
    device.cancellation.check();
#if SERRATE_ABI_MINOR >= 1
    sdk::check_opcodes(*given);
#endif
    Args args = *given;
    reveal(device, args);
    device.queue.emplace_back([args] { Kernel(args, {}); });
    if (std::is_same_v<Args, serrate_compact_args>) device.finish();
  });
}

serrate_status allocate(serrate_context* context, size_t bytes, void** memory, serrate_error* error) {
  return locked(context, error, [&](Device& device) {
    void* real = std::malloc(bytes);
    if (real == nullptr) throw std::bad_alloc();
    std::memset(real, kFreshByte, bytes);
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(real) | kHiddenBit;
    device.blocks[address] = bytes;
    device.meter.add(bytes);
    *memory = reinterpret_cast<void*>(address);
  });
}

void release(serrate_context* context, void* memory, size_t bytes) {
  Device& device = *context;
  const std::scoped_lock lock(device.mutex);
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  const auto block = device.blocks.extract(address);
  if (block.empty() || block.mapped() != bytes) {
    std::fputs("hidden: asked to release a block that it did not allocate with that size\n", stderr);
    std::abort();
  }
  device.meter.remove(bytes);
  device.kept.emplace_back(reinterpret_cast<void*>(address & ~kHiddenBit), std::free);
  if (device.queue.empty()) device.kept.clear();
}

serrate_status copy(serrate_context* context, void* to, const void* from, size_t bytes, int32_t kind,
                    serrate_error* error) {
  if (bytes == 0) return SERRATE_OK;
  return locked(context, error, [&](Device& device) {
    if (kind == SERRATE_COPY_FROM_HOST) {
      from = device.keep(static_cast<const char*>(from), bytes);
    } else {
      device.reveal(from, bytes);
    }
    if (kind != SERRATE_COPY_TO_HOST) device.reveal(to, bytes);
    device.queue.emplace_back([=] { std::memcpy(to, from, bytes); });
    if (kind == SERRATE_COPY_TO_HOST) device.finish();
  });
}

#if SERRATE_ABI_MINOR >= 1
serrate_status download_together(serrate_context* context, const serrate_download* ranges, size_t count,
                                 serrate_error* error) {
  return locked(context, error, [&](Device& device) {
    device.finish();
    for (serrate_download range : std::span(ranges, count)) {
      device.reveal(range.from, range.bytes);
      if (range.bytes != 0) std::memcpy(range.to, range.from, range.bytes);
    }
  });
}
#endif

serrate_status probe(serrate_probe* result, serrate_error* /*error*/) {
  std::snprintf(result->description, sizeof result->description, "serial loops, run late, on unreadable memory");
  result->variants[0] = '\0';
  return SERRATE_OK;
}

serrate_status create_context(const serrate_context_options* options, serrate_context** context, serrate_error* error) {
  return sdk::guarded(error, [&] {
    if (options->device != 0 || options->variant != nullptr) throw std::invalid_argument("it has no settings");
    *context = new serrate_context;
  });
}

serrate_status synchronize(serrate_context* context, serrate_error* error) {
  return locked(context, error, [](Device& device) { device.finish(); });
}

constexpr serrate_plugin_table kTable = {
    .size = sizeof(serrate_plugin_table),
    .abi_major = SERRATE_ABI_MAJOR,
    .abi_minor = SERRATE_ABI_MINOR,
    .name = SERRATE_ABI_MINOR == 0 ? "frozen" : "hidden",
    .memory_space = SERRATE_MEMORY_PRIVATE,
    .probe = probe,
    .create_context = create_context,
    .destroy_context = [](serrate_context* context) { delete context; },
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .synchronize = synchronize,
    .memory_stats = [](serrate_context* context, auto* stats) { context->meter.report(*stats, 0); },
    .trim = [](serrate_context* context) { context->meter.reset_peak(); },
    .set_cancelled = [](serrate_context* context, int32_t set) { context->cancellation.set(set != 0); },
    .order_stream = nullptr,
    .map = launch<kernels::map>,
    .scan = launch<kernels::scan>,
    .compact = launch<kernels::compact>,
    .reduce = launch<kernels::reduce>,
    .sort = launch<kernels::sort>,
    .scatter = launch<kernels::scatter>,
    .search = launch<kernels::search>,
    .histogram = launch<kernels::histogram>,
#if SERRATE_ABI_MINOR >= 1
    .has_op = sdk::has_op,
    .download_together = download_together,
#endif
};

}  // namespace

const serrate_plugin_table* serrate_plugin() { return &kTable; }
