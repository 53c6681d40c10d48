// A running backend: the only code that calls through a plugin's table.
#pragma once

#include <serrate/plugin.h>

#include <array>
#include <atomic>
#include <memory>
#include <serrate/backend.hpp>
#include <shared_mutex>
#include <span>
#include <string>

#include "base/cancellation.hpp"

namespace serrate {

class IdlePool;
struct Plugin;

/// Backend memory, or part of some, which is released with its last owner.
using Memory = std::shared_ptr<void>;

/// The size of the whole allocation or host array that the memory is part of. 0 if that is not known.
std::int64_t block_bytes(const Memory& memory);

/// {from, to, bytes}: backend memory, and where on the host it goes.
using Download = serrate_download;

class Device final : Stoppable {
 public:
  /// `memory_limit` is in bytes, or 0 for none.
  Device(std::string name, const Plugin& plugin, const serrate_context_options& options, std::int64_t memory_limit = 0);
  ~Device();

  const std::string& name() const { return name_; }
  bool is_host() const { return table_.memory_space == SERRATE_MEMORY_HOST; }
  int memory_space() const { return table_.memory_space; }
  /// On a GPU, the number that CUDA or ROCm gives it.
  int ordinal() const { return ordinal_; }
  /// In bytes, or 0 for none.
  std::int64_t memory_limit() const { return memory_limit_; }

  /// Throws an Error of kind `memory`, which names the size, past the limit or if the system refuses.
  Memory allocate(std::int64_t items, serrate_dtype dtype);
  /// Host memory as this backend's: the same bytes where it can use them, otherwise a copy.
  Memory adopt(const std::shared_ptr<const void>& host, std::int64_t items, serrate_dtype dtype);
  /// The same host memory, which memory() counts while it lives if this backend can use it in place.
  std::shared_ptr<const void> count_as_own(std::shared_ptr<const void> host, std::int64_t bytes);
  void copy(void* to, const void* from, std::size_t bytes, serrate_copy_kind kind);
  /// Copies all the ranges to the host in one wait. Without the plugin's help, a range over 1 MiB takes its own.
  void download_together(std::span<const Download> ranges);
  void synchronize();
  /// The same, for timing a kernel: it is left out of activity().
  void wait_uncounted();
  /// As the plugin's order_stream. Does nothing on a backend without streams.
  void order_stream(void* stream, bool backend_waits);

  /// Each throws if this thread's token is cancelled, before the kernel or during it.
  void launch(const serrate_map_args& args);
  void launch(const serrate_scan_args& args);
  void launch(const serrate_compact_args& args);
  void launch(const serrate_reduce_args& args);
  void launch(const serrate_sort_args& args);
  void launch(const serrate_scatter_args& args);
  void launch(const serrate_search_args& args);
  void launch(const serrate_histogram_args& args);

  Activity activity() const;
  MemoryUse memory() const;
  void trim();
  /// The same, but the peak stays.
  void empty_pool();

 private:
  static constexpr std::array kKernelNames = {"map",  "scan",    "compact", "reduce",
                                              "sort", "scatter", "search",  "histogram"};

  struct Block;
  friend std::int64_t block_bytes(const Memory& memory);

  void download_through_staging(std::span<const Download> ranges);
  template <class Function, class Args>
  void call(int kernel, Function function, const Args& args);
  void check(serrate_status status, const serrate_error& error, std::string_view doing) const;
  void stop() noexcept override;
  /// Counts bytes against the limit, or throws if they would pass it.
  void charge(std::int64_t bytes);
  void refund(std::int64_t bytes);

  std::string name_;
  const serrate_plugin_table& table_;
  int ordinal_;
  serrate_context* context_ = nullptr;
  std::int64_t memory_limit_;
  /// Counted only under a limit.
  std::atomic<std::int64_t> bytes_held_{0};
  /// Shared by the kernels under way, so that a stop() is lifted only when all of them have seen it.
  std::shared_mutex in_kernel_;
  std::atomic<bool> was_ever_stopped_{false};
  std::array<std::atomic<std::int64_t>, kKernelNames.size()> launches_{};
  std::atomic<std::int64_t> synchronizations_{0};
  std::atomic<std::int64_t> bytes_to_backend_{0};
  std::atomic<std::int64_t> bytes_to_host_{0};
  std::atomic<std::int64_t> bytes_allocated_{0};
  /// The most in use that the plugin does not know of: before its pool was emptied, or with the bytes below.
  std::atomic<std::int64_t> own_peak_{0};
  std::atomic<std::int64_t> bytes_in_place_{0};
  /// Last, since another thread uses the backend for as long as this lives.
  std::unique_ptr<IdlePool> idle_;
};

}  // namespace serrate
