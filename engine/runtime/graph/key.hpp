#pragma once

#include <boost/container/small_vector.hpp>
#include <string_view>

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// Collects all that decides a value, and hashes it: `Key("sort").add(values).add(descending).fingerprint()`.
class Key {
 public:
  explicit Key(std::string_view operation) { add_bytes(operation); }

  Key& add(std::uint64_t word);
  Key& add(const Fingerprint& input) { return add(input.low).add(input.high); }
  /// Null counts as an input too.
  Key& add(const Buffer& input);
  Key& add(const Length& input);
  Key& add(const Device& device) { return add(reinterpret_cast<std::uintptr_t>(&device)); }
  Key& add_bytes(std::string_view bytes);

  Fingerprint fingerprint() const;

 private:
  boost::container::small_vector<std::uint64_t, 24> words_;
};

}  // namespace serrate
