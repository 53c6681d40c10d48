#include "compiled/cache.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "base/resources.hpp"
#include "compiled/process.hpp"
#include "runtime/tuning.hpp"

namespace serrate::cuda::compiled {
namespace {

const void* load([[maybe_unused]] const std::vector<char>& code) {
#if CUDART_VERSION >= 12080
  cudaLibrary_t library = nullptr;
  check(cudaLibraryLoadData(&library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "load a compiled program");
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, library, kKernelName), "load a compiled program");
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
  // Never destroyed, since its thread may be waiting for the compiler during exit.
  static Cache& get() {
    static auto* cache = new Cache;
    return *cache;
  }

  const void* compile_now(const std::string& text, int architecture) {
    const std::scoped_lock lock(mutex_);
    Entry& entry = entries_[{architecture, text}];
    if (entry.function == nullptr) entry.function = load(entry.code = compile_in_child(compiler_, text, architecture));
    return entry.function;
  }

  const void* note_run(const std::string& text, int architecture, std::int64_t items) {
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= requested_ + kMostWatchedPrograms) {
      std::erase_if(entries_, [](const auto& pair) { return !pair.second.is_requested; });
    }
    const auto found = entries_.try_emplace({architecture, text}).first;
    Entry& entry = found->second;
    entry.items += items;
    if (!entry.is_requested && ++entry.runs >= kHotRuns && entry.items >= kHotItems) request(found);
    if (entry.function == nullptr && !entry.code.empty()) {
      try {
        entry.function = load(entry.code);
      } catch (const std::runtime_error&) {
        entry.code.clear();
      }
    }
    return entry.function;
  }

 private:
  struct Entry {
    int runs = 0;
    std::int64_t items = 0;
    bool is_requested = false;
    std::vector<char> code;
    const void* function = nullptr;
  };
  using Entries = std::map<std::pair<int, std::string>, Entry>;

  void request(Entries::iterator entry) {
    if (requested_ >= kMostCompiledPrograms) return;
    queue_.push_back(entry);
    entry->second.is_requested = true;
    ++requested_;
    if (is_working_ || resources::affordable_threads() == 0) return;
    try {
      std::thread([this] { work(); }).detach();
      is_working_ = true;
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
        code = compile_in_child(compiler_, key.second, key.first);
      } catch (const std::exception&) {
        // The interpreter gives the same bits.
      }
      lock.lock();
      entry.code = std::move(code);
    }
    is_working_ = false;
  }

  const std::string compiler_ = find_compiler();
  std::mutex mutex_;
  Entries entries_;
  std::deque<Entries::iterator> queue_;
  std::size_t requested_ = 0;
  bool is_working_ = false;
};

}  // namespace

std::optional<Kernel> find_kernel(const Context& context, const Job& job) {
  using enum CompilePolicy;
  const CompilePolicy policy = context.compile_policy();
  const int architecture = context.architecture();
  const std::int64_t items = job.program->length;
  if (policy == kNever || (policy == kHot && items < kFewestCompiledItems)) return std::nullopt;
  if (!is_compilable(job)) return std::nullopt;
  Source source = write_source(job);
  const void* function = policy == kAlways ? Cache::get().compile_now(source.text, architecture)
                                           : Cache::get().note_run(source.text, architecture, items);
  if (function == nullptr) return std::nullopt;
  return Kernel{function, std::move(source)};
}

}  // namespace serrate::cuda::compiled
