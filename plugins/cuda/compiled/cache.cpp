#include "compiled/cache.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <thread>

#include "base/resources.hpp"
#include "compiled/disk.hpp"
#include "compiled/process.hpp"
#include "runtime/tuning.hpp"

namespace serrate::cuda::compiled {
namespace {

// Loading one takes about as long as running it on ten million items, so a context begins with those used last.
constexpr std::size_t kMostPreloadedKernels = 128;
// A script may end soon, and only the programs that a compiler has begun by then reach the disk.
constexpr unsigned kMostCompilers = 8;

const void* load([[maybe_unused]] const std::vector<char>& code) {
#if CUDART_VERSION >= 12080
  cudaLibrary_t library = nullptr;
  check(cudaLibraryLoadData(&library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "load a compiled program");
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, library, kKernelName), "load a compiled program");
  // Otherwise the driver puts the work off until the first launch.
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "load a compiled program");
  return kernel;
#else
  throw std::runtime_error("cannot compile programs: the plugin was built with a CUDA older than 12.8");
#endif
}

std::string find_compiler() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<const void*>(&find_compiler), &plugin);
  std::error_code ignored;
  const std::filesystem::path file = std::filesystem::canonical(plugin.dli_fname, ignored);
  return file.parent_path() / ".." / "serrate-cuda-compiler";
}

class Cache {
 public:
  // Never destroyed, since its threads may be waiting for the compiler during exit.
  static Cache& get() {
    static auto* cache = new Cache;
    return *cache;
  }

  const void* compile_now(const std::string& text, const Context& context) {
    const std::scoped_lock lock(mutex_);
    Entry& entry = entries_[{context.architecture(), text}];
    if (entry.code.empty()) entry.code = compile_in_child(compiler_, text, context.architecture());
    const void*& function = entry.functions[context.device()];
    if (function == nullptr) function = load(entry.code);
    return function;
  }

  void open_disk(const Context& context) {
    const int architecture = context.architecture();
    const std::scoped_lock lock(mutex_);
    std::error_code failed;
    if (!preloaded_.insert(context.device()).second || std::filesystem::is_empty(folder_, failed) || failed) return;
    try {
      const DiskCache& disk =
          disks_.try_emplace(architecture, folder_, compiler_identity(compiler_), architecture).first->second;
      for (auto& [text, code, is_fresh] : disk.recent(kMostPreloadedKernels)) {
        Entry& entry = entries_[{architecture, text}];
        if (entry.code.empty()) entry.code = std::move(code);
        entry.is_fresh = is_fresh;
        entry.function_on(context);
      }
    } catch (const std::runtime_error&) {
      // There is no compiler, and so no telling which entries are its own.
    }
  }

  const void* note_run(const std::string& text, const Context& context, std::int64_t items) {
    const int architecture = context.architecture();
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= kept_ + kMostWatchedPrograms) {
      std::erase_if(entries_, [](const auto& pair) { return !pair.second.is_kept && pair.second.code.empty(); });
    }
    const auto found = entries_.try_emplace({architecture, text}).first;
    Entry& entry = found->second;
    if (const auto disk = disks_.find(architecture); ++entry.runs == 1 && disk != disks_.end() && has_room()) {
      if (entry.code.empty()) entry.code = disk->second.find(text);
      if (entry.function_on(context) != nullptr) {
        if (!entry.is_fresh) disk->second.mark_used(text);
        keep(entry);
      }
    }
    entry.items += items;
    // With a cache on disk, later processes count as later runs.
    const bool is_hot = entry.items >= kHotItems && (entry.runs >= kHotRuns || !folder_.empty());
    if (is_hot && !entry.is_kept && has_room()) request(found);
    return entry.function_on(context);
  }

 private:
  struct Entry {
    std::int64_t runs = 0;
    std::int64_t items = 0;
    /// Whether it came from the disk or has been given to the compiler.
    bool is_kept = false;
    bool is_fresh = false;
    std::vector<char> code;
    /// By device. Those of one architecture share the code, but each loads it for itself.
    std::map<int, const void*> functions;

    const void* function_on(const Context& context) {
      const void*& function = functions[context.device()];
      try {
        if (function == nullptr && !code.empty()) function = load(code);
      } catch (const std::runtime_error&) {
        code.clear();
      }
      return function;
    }
  };
  using Entries = std::map<std::pair<int, std::string>, Entry>;

  bool has_room() const { return kept_ < kMostCompiledPrograms; }

  void keep(Entry& entry) {
    entry.is_kept = true;
    ++kept_;
  }

  void request(Entries::iterator entry) {
    queue_.push_back(entry);
    keep(entry->second);
    const unsigned most = std::clamp<unsigned>(resources::usable_cores() / 2, 1, kMostCompilers);
    if (workers_ >= most || resources::affordable_threads() == 0) return;
    try {
      std::thread([this] { work(); }).detach();
      ++workers_;
    } catch (const std::system_error&) {
      // The next request tries again.
    }
  }

  void work() {
    pthread_setname_np(pthread_self(), "serrate-compile");
    std::unique_lock lock(mutex_);
    while (!queue_.empty()) {
      auto& [key, entry] = *queue_.front();
      queue_.pop_front();
      lock.unlock();
      std::vector<char> code;
      try {
        code = compile_in_child(compiler_, key.second, key.first, folder_);
      } catch (const std::exception&) {
        // The interpreter gives the same bits.
      }
      lock.lock();
      entry.code = std::move(code);
    }
    --workers_;
  }

  const std::string compiler_ = find_compiler();
  const std::filesystem::path folder_ = cache_folder();
  std::mutex mutex_;
  std::map<int, DiskCache> disks_;
  std::set<int> preloaded_;
  Entries entries_;
  std::deque<Entries::iterator> queue_;
  std::size_t kept_ = 0;
  unsigned workers_ = 0;
};

}  // namespace

std::string try_compiler(int architecture) {
  if (CUDART_VERSION < 12080) throw std::runtime_error("the plugin was built with a CUDA older than 12.8");
  if (chosen_policy() == CompilePolicy::kNever) throw std::runtime_error("SERRATE_CUDA_COMPILE is never");
  return try_in_child(find_compiler(), architecture);
}

void load_recent_kernels(const Context& context) {
  if (context.compile_policy() == CompilePolicy::kHot) Cache::get().open_disk(context);
}

std::optional<Kernel> find_kernel(const Context& context, const Job& job) {
  using enum CompilePolicy;
  const CompilePolicy policy = context.compile_policy();
  const std::int64_t items = job.program->length;
  if (policy == kNever || (policy == kHot && items < kFewestCompiledItems)) return std::nullopt;
  if (!is_compilable(job)) return std::nullopt;
  Source source = write_source(job);
  const void* function = policy == kAlways ? Cache::get().compile_now(source.text, context)
                                           : Cache::get().note_run(source.text, context, items);
  if (function == nullptr) return std::nullopt;
  return Kernel{function, std::move(source)};
}

}  // namespace serrate::cuda::compiled
