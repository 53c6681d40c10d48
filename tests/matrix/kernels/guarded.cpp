#include "guarded.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <csignal>
#include <map>
#include <mutex>
#include <new>

namespace serrate::matrix {
namespace {

// A whole number of pages on any Linux.
constexpr std::size_t kGuardBytes = 64 << 10;
constexpr std::size_t kLargeBytes = 4 << 20;

}  // namespace

// A guard, `size` usable bytes from `start`, and another guard. It is never unmapped, so the handler needs no lock.
struct Mapping {
  std::uint8_t* start;
  std::size_t size;
  Mapping* older;
  std::atomic<std::uint8_t*> touched = nullptr;

  void protect_guards(int protection) const {
    for (std::uint8_t* guard : {start - kGuardBytes, start + size}) mprotect(guard, kGuardBytes, protection);
  }
};

namespace {

std::atomic<Mapping*> newest = nullptr;
struct sigaction earlier_action;
std::mutex mutex;
std::multimap<std::size_t, Mapping*> unused;

void on_fault(int number, siginfo_t* info, void* /*context*/) {
  auto* const address = static_cast<std::uint8_t*>(info->si_addr);
  const bool was_sent = info->si_code <= 0;
  for (Mapping* mapping = was_sent ? nullptr : newest.load(); mapping != nullptr; mapping = mapping->older) {
    if (address < mapping->start - kGuardBytes || address >= mapping->start + mapping->size + kGuardBytes) continue;
    std::uint8_t* none = nullptr;
    mapping->touched.compare_exchange_strong(none, address);
    return mapping->protect_guards(PROT_READ | PROT_WRITE);
  }
  // Any other fault happens again on return, and then takes its usual course.
  sigaction(number, &earlier_action, nullptr);
  if (was_sent) std::raise(number);
}

Mapping& take_mapping(std::size_t bytes) {
  // Eight sizes to each power of two: few enough to recur, and little is wasted.
  const std::size_t step = std::max(kGuardBytes, std::bit_floor(bytes) / 8);
  const std::size_t size = (bytes / step + 1) * step;
  const std::scoped_lock lock(mutex);
  // A large array takes any mapping with room. Otherwise those for each size would add up to gigabytes.
  const auto fit = size < kLargeBytes ? unused.find(size) : unused.lower_bound(size);
  if (fit != unused.end()) return *unused.extract(fit).mapped();
  // The guards start closed, so no failure leaves an array unguarded.
  void* const all = mmap(nullptr, size + 2 * kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (all == MAP_FAILED) throw std::bad_alloc();
  std::uint8_t* const start = static_cast<std::uint8_t*>(all) + kGuardBytes;
  if (mprotect(start, size, PROT_READ | PROT_WRITE) != 0) {
    munmap(all, size + 2 * kGuardBytes);
    throw std::bad_alloc();
  }
  if (size >= kLargeBytes) madvise(start, size, MADV_HUGEPAGE);
  newest = new Mapping{start, size, newest};
  if (newest.load()->older == nullptr) {
    struct sigaction action {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &earlier_action);
  }
  return *newest;
}

}  // namespace

GuardedBytes::GuardedBytes(std::int64_t size, Side side)
    : mapping_(take_mapping(size)), bytes_(mapping_.start + (side == Side::start ? 0 : mapping_.size - size), size) {}

GuardedBytes::~GuardedBytes() {
  if (mapping_.touched.exchange(nullptr) != nullptr) mapping_.protect_guards(PROT_NONE);
  const std::scoped_lock lock(mutex);
  unused.emplace(mapping_.size, &mapping_);
}

std::optional<std::int64_t> GuardedBytes::trespass() const {
  const std::uint8_t* const address = mapping_.touched;
  return address == nullptr ? std::nullopt : std::optional(address - bytes_.data());
}

void trim_host_memory() {
  malloc_trim(0);
  const std::scoped_lock lock(mutex);
  for (const auto& [size, mapping] : unused) {
    if (size >= kLargeBytes) madvise(mapping->start, size, MADV_DONTNEED);
  }
}

}  // namespace serrate::matrix
