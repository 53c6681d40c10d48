#include "io/formats/arrow_allocations.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

#include "allocation/make_room.hpp"
#include "io/formats/rebind.hpp"

namespace serrate::files {
namespace {

std::atomic<std::int64_t> refusals = 0;
std::atomic<std::size_t> last_refused_bytes = 0;

void note_refusal(std::size_t bytes) {
  last_refused_bytes = bytes;
  ++refusals;
}

template <class Attempt>
void* noting_null(std::size_t bytes, const Attempt& attempt) {
  if (bytes == 0) return attempt();
  void* memory = with_room(attempt);
  if (memory == nullptr) note_refusal(bytes);
  return memory;
}

void* watched_malloc(std::size_t bytes) {
  return noting_null(bytes, [=] { return std::malloc(bytes); });
}

void* watched_calloc(std::size_t count, std::size_t item_bytes) {
  return noting_null(count * item_bytes, [=] { return std::calloc(count, item_bytes); });
}

void* watched_realloc(void* memory, std::size_t bytes) {
  return noting_null(bytes, [=] { return std::realloc(memory, bytes); });
}

// This library's own operator new empties the pools and names the size. Arrow may catch that exception.
template <bool kIsArray>
void* watched_new(std::size_t bytes) {
  try {
    return kIsArray ? ::operator new[](bytes) : ::operator new(bytes);
  } catch (const std::bad_alloc&) {
    note_refusal(bytes);
    throw;
  }
}

bool watch_arrow() {
  // pyarrow's holds its codecs, and a system's loads them.
  constexpr std::string_view kLibraries[] = {"libarrow.so",  "libparquet.so", "libbrotlidec.so", "liblz4.so",
                                             "libsnappy.so", "libthrift",     "libz.so",         "libzstd.so"};
  const Binding bindings[] = {{"malloc", reinterpret_cast<void*>(watched_malloc)},
                              {"calloc", reinterpret_cast<void*>(watched_calloc)},
                              {"realloc", reinterpret_cast<void*>(watched_realloc)},
                              {"_Znwm", reinterpret_cast<void*>(watched_new<false>)},
                              {"_Znam", reinterpret_cast<void*>(watched_new<true>)}};
  rebind(kLibraries, bindings);
  return true;
}

}  // namespace

AllocationWatch::AllocationWatch() : earlier_refusals_(refusals) {
  [[maybe_unused]] static const bool is_watched = watch_arrow();
}

std::size_t AllocationWatch::refused_bytes() const {
  return refusals == earlier_refusals_ ? 0 : last_refused_bytes.load();
}

}  // namespace serrate::files
