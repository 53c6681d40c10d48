#include "runtime/graph/key.hpp"

#include <xxhash.h>

#include "runtime/graph/node.hpp"

namespace serrate {

Fingerprint Fingerprint::unique() {
  static std::atomic<std::uint64_t> count{0};
  return {++count, 0};
}

Key& Key::add(std::uint64_t word) {
  words_.push_back(word);
  return *this;
}

Key& Key::add(const Buffer& input) { return add(input ? input.node()->key() : Fingerprint()); }

// A computed length stands for its computation even once it is known, so that keys do not depend on when they are made.
Key& Key::add(const Length& input) {
  return add(input.node() ? input.node()->fingerprint : Fingerprint{static_cast<std::uint64_t>(input.get()), 1});
}

Key& Key::add_bytes(std::string_view bytes) {
  add(bytes.size());
  const std::size_t start = words_.size();
  words_.resize(start + (bytes.size() + 7) / 8);
  bytes.copy(reinterpret_cast<char*>(words_.data() + start), bytes.size());
  return *this;
}

Fingerprint Key::fingerprint() const {
  const XXH128_hash_t hash = XXH3_128bits(words_.data(), words_.size() * sizeof(std::uint64_t));
  return {hash.low64, hash.high64};
}

}  // namespace serrate
