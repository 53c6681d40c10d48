// The table.
#include <serrate/plugin.h>

#include <cstring>
#include <string>

#include "base/resources.hpp"
#include "kernels.hpp"
#include "variants.hpp"

struct serrate_context : serrate::cpu::Context {
  using Context::Context;
};

namespace serrate::cpu {
namespace {

using resources::kMostThreads;

int default_thread_count() {
  if (!resources::thread_setting().empty() && !resources::chosen_threads()) {
    throw std::invalid_argument("SERRATE_THREADS is \"" + std::string(resources::thread_setting()) +
                                "\", which is not a positive number up to " + std::to_string(kMostThreads));
  }
  return resources::default_threads();
}

std::string variant_names() {
  std::string names;
  for (const Variant& variant : usable_variants()) names += (names.empty() ? "" : ",") + std::string(variant.name);
  return names;
}

const Loops& choose_loops(const char* name) {
  for (const Variant& variant : usable_variants()) {
    if (name == nullptr || std::strcmp(name, variant.name) == 0) return *variant.loops;
  }
  throw std::invalid_argument("it has no variant \"" + std::string(name) + "\" here, only " + variant_names());
}

serrate_status probe(serrate_probe* result, serrate_error* error) {
  return sdk::guarded(error, [&] {
    const int threads = default_thread_count();
    std::snprintf(result->description, sizeof result->description, "oneTBB on %d thread%s, %s", threads,
                  threads == 1 ? "" : "s", usable_variants().front().name);
    std::snprintf(result->variants, sizeof result->variants, "%s", variant_names().c_str());
  });
}

serrate_status create_context(const serrate_context_options* options, serrate_context** context, serrate_error* error) {
  return sdk::guarded(error, [&] {
    if (options->device != 0) throw std::invalid_argument("it has only device 0");
    const int threads = options->threads > 0 ? options->threads : default_thread_count();
    if (threads > kMostThreads)
      throw std::invalid_argument("it takes at most " + std::to_string(kMostThreads) + " threads");
    *context = new serrate_context(choose_loops(options->variant), threads);
  });
}

serrate_status allocate(serrate_context* context, size_t bytes, void** memory, serrate_error* error) {
  return sdk::guarded(error, [&] { *memory = context->pool.allocate(bytes); });
}

serrate_status copy(serrate_context* context, void* to, const void* from, size_t bytes, int32_t /*kind*/,
                    serrate_error* error) {
  // As long as a light task.
  constexpr int64_t kGrain = 256 << 10;
  return sdk::guarded(error, [&] {
    const auto copy_part = [=](Range part) {
      std::memcpy(static_cast<char*>(to) + part.begin, static_cast<const char*>(from) + part.begin, part.size());
    };
    const auto length = static_cast<int64_t>(bytes);
    // Unlike a kernel, a copy cannot be cancelled.
    if (context->splits(length, kGrain)) return context->for_each(length, kGrain, copy_part, false);
    if (length != 0) copy_part({0, length});
  });
}

template <class Args, void (*Kernel)(Context&, const Args&)>
serrate_status launch(serrate_context* context, const Args* args, serrate_error* error) {
  return sdk::guarded(error, [&] {
    context->cancellation.check();
    sdk::check_opcodes(*args);
    Kernel(*context, *args);
  });
}

constexpr serrate_plugin_table kTable = {
    .size = sizeof(serrate_plugin_table),
    .abi_major = SERRATE_ABI_MAJOR,
    .abi_minor = SERRATE_ABI_MINOR,
    .name = "cpu",
    .memory_space = SERRATE_MEMORY_HOST,
    .probe = probe,
    .create_context = create_context,
    .destroy_context = [](serrate_context* context) { delete context; },
    .allocate = allocate,
    .release = [](serrate_context* context, void* memory, size_t bytes) { context->pool.release(memory, bytes); },
    .copy = copy,
    .synchronize = [](serrate_context*, serrate_error*) { return SERRATE_OK; },
    .memory_stats = [](serrate_context* context, serrate_memory_stats* stats) { context->pool.report(*stats); },
    .trim = [](serrate_context* context) { context->pool.trim(); },
    .set_cancelled = [](serrate_context* context, int32_t cancelled) { context->cancellation.set(cancelled != 0); },
    .order_stream = nullptr,
    .map = launch<serrate_map_args, map>,
    .scan = launch<serrate_scan_args, scan>,
    .compact = launch<serrate_compact_args, compact>,
    .reduce = launch<serrate_reduce_args, reduce>,
    .sort = launch<serrate_sort_args, sort>,
    .scatter = launch<serrate_scatter_args, scatter>,
    .search = launch<serrate_search_args, search>,
    .histogram = launch<serrate_histogram_args, histogram>,
    .has_op = sdk::has_op,
    .download_together = nullptr,
};

}  // namespace
}  // namespace serrate::cpu

const serrate_plugin_table* serrate_plugin() { return &serrate::cpu::kTable; }
