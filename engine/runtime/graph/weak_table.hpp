#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "runtime/graph/fingerprint.hpp"

namespace serrate {

/// The live objects of one type, by fingerprint. It keeps none of them alive.
template <class T>
class WeakTable {
 public:
  /// Never destroyed, since arrays in static storage can outlive it.
  static WeakTable& instance() {
    static auto& table = *new WeakTable;
    return table;
  }

  /// The live object with this fingerprint, which is `fresh` if there was none.
  std::shared_ptr<T> share(const Fingerprint& fingerprint, const std::shared_ptr<T>& fresh) {
    const std::scoped_lock lock(mutex_);
    std::weak_ptr<T>& entry = entries_[fingerprint];
    if (std::shared_ptr<T> earlier = entry.lock()) return earlier;
    entry = fresh;
    return fresh;
  }

  std::shared_ptr<T> find(const Fingerprint& fingerprint) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(fingerprint);
    return found == entries_.end() ? nullptr : found->second.lock();
  }

  /// For the object's destructor. Another thread may have put an equal object there meanwhile.
  void forget(const Fingerprint& fingerprint) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(fingerprint);
    if (found != entries_.end() && found->second.expired()) entries_.erase(found);
  }

 private:
  struct Hash {
    std::size_t operator()(const Fingerprint& fingerprint) const noexcept { return fingerprint.low; }
  };

  std::mutex mutex_;
  std::unordered_map<Fingerprint, std::weak_ptr<T>, Hash> entries_;
};

}  // namespace serrate
