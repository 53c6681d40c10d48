#include "runtime/device/device.hpp"

#include <fmt/format.h>

#include <mutex>
#include <serrate/error.hpp>
#include <serrate/sdk/types.hpp>

#include "base/idle_pool.hpp"
#include "base/text.hpp"
#include "runtime/device/loader.hpp"
#include "runtime/device/out_of_memory.hpp"
#include "runtime/device/trace.hpp"

namespace serrate {

// The deleter of memory: the device's own, or else the host's.
struct Device::Block {
  std::int64_t bytes;
  Device* device;
  Memory host = nullptr;

  void operator()(void* memory) {
    host = nullptr;
    if (device == nullptr) return;
    if (is_tracing()) trace(device->name_, "release " + counted(bytes, "byte"));
    device->table_.release(device->context_, memory, bytes);
    device->refund(bytes);
    device->idle_->note_given(bytes);
  }
};

std::int64_t block_bytes(const Memory& memory) {
  const auto* block = std::get_deleter<Device::Block>(memory);
  return block == nullptr ? 0 : block->bytes;
}

Device::Device(std::string name, const Plugin& plugin, const serrate_context_options& options,
               std::int64_t memory_limit)
    : name_(std::move(name)), table_(plugin.table), ordinal_(options.device), memory_limit_(memory_limit) {
  serrate_error error{};
  if (is_tracing()) trace(name_, "start");
  const PluginInfo info = probe(plugin);
  const serrate_status status = info.usable ? table_.create_context(&options, &context_, &error) : SERRATE_FAILED;
  if (status == SERRATE_OUT_OF_MEMORY) check(status, error, "starting");
  if (status != SERRATE_OK) {
    throw Error(ErrorKind::backend, fmt::format("backend {} is not usable: {}", quote(name_),
                                                info.usable ? text_of(error.message) : info.detail));
  }
  if (table_.gpu_number != nullptr) ordinal_ = table_.gpu_number(context_);
  idle_ = std::make_unique<IdlePool>([this] { return memory().pooled; }, [this] { empty_pool(); });
}

Device::~Device() = default;

void Device::check(serrate_status status, const serrate_error& error, std::string_view doing) const {
  if (status == SERRATE_OK) return;
  if (is_tracing()) trace(name_, "failed: " + printable(text_of(error.message)));
  throw Error(status == SERRATE_OUT_OF_MEMORY ? ErrorKind::memory : ErrorKind::backend,
              fmt::format("backend {} failed in {}: {}", quote(name_), doing, text_of(error.message)));
}

void Device::charge(std::int64_t bytes) {
  if (memory_limit_ == 0) return;
  std::int64_t held = bytes_held_;
  while (bytes <= memory_limit_ - held) {
    if (bytes_held_.compare_exchange_weak(held, held + bytes)) return;
  }
  empty_pool();
  const auto size = [](std::int64_t count) { return byte_size(static_cast<double>(count)); };
  throw Error(ErrorKind::memory,
              fmt::format("backend {} failed in allocating {}: its memory limit is {}, of which {} is in use",
                          quote(name_), size(bytes), size(memory_limit_), size(held)));
}

void Device::refund(std::int64_t bytes) {
  if (memory_limit_ != 0) bytes_held_ -= bytes;
}

Memory Device::allocate(std::int64_t items, serrate_dtype dtype) {
  if (items == 0) return nullptr;
  const int width = sdk::item_size(dtype);
  const auto fail = [&](serrate_status status, const serrate_error& error) {
    check(status, error, "allocating " + byte_size(static_cast<double>(items) * width));
  };
  std::int64_t bytes = 0;
  if (items < 0 || __builtin_mul_overflow(items, width, &bytes)) {
    fail(SERRATE_OUT_OF_MEMORY, {"that is more than any machine has"});
  }
  charge(bytes);
  void* allocated = nullptr;
  try {
    with_all_memory([&] {
      serrate_error error;
      error.message[0] = '\0';
      if (is_tracing()) trace(name_, "allocate " + counted(bytes, "byte"));
      const serrate_status status = table_.allocate(context_, bytes, &allocated, &error);
      if (status != SERRATE_OK) fail(status, error);
    });
  } catch (...) {
    refund(bytes);
    throw;
  }
  bytes_allocated_ += bytes;
  idle_->note_taken(bytes);
  Memory items_memory(allocated, Block{bytes, this});
  if (bytes_in_place_ > 0) raise_to(own_peak_, memory().in_use);
  // What the pool keeps is taken from the machine too.
  if (memory_limit_ != 0 && memory().pooled > memory_limit_ - bytes_held_) empty_pool();
  return items_memory;
}

Memory Device::adopt(const std::shared_ptr<const void>& host, std::int64_t items, serrate_dtype dtype) {
  const int width = sdk::item_size(dtype);
  if (is_host() && reinterpret_cast<std::uintptr_t>(host.get()) % width == 0) {
    const Memory memory = std::const_pointer_cast<void>(host);
    return block_bytes(memory) > 0 ? memory : Memory(memory.get(), Block{items * width, nullptr, memory});
  }
  Memory memory = allocate(items, dtype);
  copy(memory.get(), host.get(), items * width, SERRATE_COPY_FROM_HOST);
  return memory;
}

std::shared_ptr<const void> Device::count_as_own(std::shared_ptr<const void> host, std::int64_t bytes) {
  if (!is_host()) return host;
  bytes_in_place_ += bytes;
  raise_to(own_peak_, memory().in_use);
  const void* const data = host.get();
  return {data, [this, bytes, owner = std::move(host)](const void*) mutable {
            owner = nullptr;
            bytes_in_place_ -= bytes;
          }};
}

void Device::copy(void* to, const void* from, std::size_t bytes, serrate_copy_kind kind) {
  if (bytes == 0) return;
  serrate_error error;
  error.message[0] = '\0';
  if (is_tracing()) trace(name_, describe_copy(bytes, kind));
  check(table_.copy(context_, to, from, bytes, kind, &error), error, "a copy");
  if (kind == SERRATE_COPY_FROM_HOST) bytes_to_backend_ += static_cast<std::int64_t>(bytes);
  if (kind == SERRATE_COPY_TO_HOST) {
    bytes_to_host_ += static_cast<std::int64_t>(bytes);
    ++synchronizations_;
  }
}

void Device::synchronize() {
  wait_uncounted();
  ++synchronizations_;
}

void Device::wait_uncounted() {
  serrate_error error{};
  if (is_tracing()) trace(name_, "synchronize");
  check(table_.synchronize(context_, &error), error, "synchronize");
}

void Device::order_stream(void* stream, bool backend_waits) {
  if (table_.order_stream == nullptr) return;
  serrate_error error{};
  if (is_tracing()) trace(name_, backend_waits ? "order_stream, the backend waits" : "order_stream, the stream waits");
  check(table_.order_stream(context_, stream, backend_waits ? 1 : 0, &error), error, "ordering a stream");
}

template <class Function, class Args>
void Device::call(int kernel, Function function, const Args& args) {
  if (function == nullptr) {
    throw Error(ErrorKind::backend, fmt::format("backend {} has no {} kernel", quote(name_), kKernelNames[kernel]));
  }
  const StopOnCancel stop_on_cancel(*this);
  serrate_error error;
  error.message[0] = '\0';
  const auto attempt = [&] {
    const std::shared_lock lock(in_kernel_);
    check_cancelled();
    if (is_tracing()) trace(name_, describe_call(args));
    return function(context_, &args, &error);
  };
  serrate_status status = attempt();
  ++launches_[kernel];
  // A plugin can only stop all its kernels. Those of other tokens start again, which is safe since no kernel writes to
  // its inputs.
  for (; status == SERRATE_CANCELLED && was_ever_stopped_; status = attempt()) {
    check_cancelled();
    const std::scoped_lock lock(in_kernel_);
    table_.set_cancelled(context_, 0);
  }
  check(status, error, kKernelNames[kernel]);
}

void Device::stop() noexcept {
  was_ever_stopped_ = true;
  table_.set_cancelled(context_, 1);
}

void Device::launch(const serrate_map_args& args) { call(0, table_.map, args); }
void Device::launch(const serrate_scan_args& args) { call(1, table_.scan, args); }
void Device::launch(const serrate_compact_args& args) {
  call(2, table_.compact, args);
  ++synchronizations_;
}
void Device::launch(const serrate_reduce_args& args) { call(3, table_.reduce, args); }
void Device::launch(const serrate_sort_args& args) { call(4, table_.sort, args); }
void Device::launch(const serrate_scatter_args& args) { call(5, table_.scatter, args); }
void Device::launch(const serrate_search_args& args) { call(6, table_.search, args); }
void Device::launch(const serrate_histogram_args& args) { call(7, table_.histogram, args); }

Activity Device::activity() const {
  Activity result{{}, synchronizations_, bytes_to_backend_, bytes_to_host_, bytes_allocated_};
  for (std::size_t kernel = 0; kernel < kKernelNames.size(); ++kernel) {
    result.launches[kKernelNames[kernel]] = launches_[kernel];
  }
  return result;
}

MemoryUse Device::memory() const {
  serrate_memory_stats stats{.size = sizeof stats};
  table_.memory_stats(context_, &stats);
  const std::int64_t in_use = stats.bytes_in_use + bytes_in_place_;
  return {in_use, std::max({stats.peak_bytes, own_peak_.load(), in_use}), stats.bytes_pooled};
}

void Device::trim() {
  if (is_tracing()) trace(name_, "trim");
  table_.trim(context_);
  own_peak_ = memory().in_use;
}

void Device::empty_pool() {
  raise_to(own_peak_, memory().peak);
  if (is_tracing()) trace(name_, "trim");
  table_.trim(context_);
}

}  // namespace serrate
