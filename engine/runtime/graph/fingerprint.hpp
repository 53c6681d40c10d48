// How the engine knows that two values are equal without computing them.
#pragma once

#include <cstdint>

namespace serrate {

/// Says which value this is. Data from outside has a serial number. A computed value has a 128-bit hash of its
/// operation and of its inputs' fingerprints, so it is recognised even after those inputs have been freed.
struct Fingerprint {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  /// One that no other value has.
  static Fingerprint unique();

  bool operator==(const Fingerprint&) const = default;
};

}  // namespace serrate
