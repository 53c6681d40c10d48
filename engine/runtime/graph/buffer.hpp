// Buffers and lengths: immutable handles to values that may not have been computed yet.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/graph/fingerprint.hpp"

namespace serrate {

class Device;
class Node;
using NodePtr = std::shared_ptr<Node>;

/// A count or position on the host, which may have to wait for a generator or a kernel.
class Length {
 public:
  Length(std::int64_t value = 0) : value_(value) {}  // NOLINT(google-explicit-constructor)
  explicit Length(NodePtr node) : node_(std::move(node)) {}

  /// The value, if it costs nothing.
  std::optional<std::int64_t> known() const;
  /// The value, loading and computing whatever that takes.
  std::int64_t get() const;
  /// Whether the two are equal for all to see, without computing either.
  bool same_as(const Length& other) const;

  const NodePtr& node() const { return node_; }

 private:
  std::int64_t value_ = 0;
  NodePtr node_;
};

// Overflow is an error.
Length operator+(const Length& a, const Length& b);
Length operator-(const Length& a, const Length& b);
Length operator*(const Length& a, const Length& b);
/// Rounds down. The divisor is positive.
Length operator/(const Length& a, std::int64_t divisor);

/// Typed items on one backend: materialized, or virtual until something needs them. A default Buffer is null.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(NodePtr node) : node_(std::move(node)) {}

  explicit operator bool() const { return node_ != nullptr; }
  /// Whether both were made in the same way from the same data, or are both null.
  bool is(const Buffer& other) const;

  Device& device() const;
  serrate_dtype dtype() const;
  const Length& length() const;
  const Fingerprint& fingerprint() const;
  bool is_materialized() const;
  /// Whether reading it would run no generator.
  bool is_loaded() const;
  /// The word that every item holds, if the buffer was made that way.
  std::optional<std::uint64_t> constant() const;

  const NodePtr& node() const { return node_; }

 private:
  NodePtr node_;
};

/// Items in host memory, and their owner.
struct HostItems {
  std::shared_ptr<const void> data;
  serrate_dtype dtype = SERRATE_UINT8;
  std::int64_t length = 0;

  template <class T>
  const T* as() const {
    return static_cast<const T*>(data.get());
  }
};

template <class T>
HostItems host_items(std::vector<T> items, serrate_dtype dtype) {
  const auto owner = std::make_shared<const std::vector<T>>(std::move(items));
  return {{owner, owner->data()}, dtype, std::ssize(*owner)};
}

/// Computes the buffers, sharing kernels where it can. The backend may still be working on return.
void materialize(std::span<const Buffer> buffers);

/// The items on the host: a host backend's own memory, otherwise a copy.
HostItems read(const Buffer& buffer);
/// The same for several, which are planned together and cost one wait for each backend.
std::vector<HostItems> read(std::span<const Buffer> buffers);

/// Item `at` of an integer buffer.
Length item(const Buffer& buffer, const Length& at);

/// The same items on another backend. Nothing moves until it is needed, and nothing at all between host backends.
Buffer transfer(const Buffer& buffer, Device& device);

/// One or more buffers of one dtype, end to end.
Buffer join(const std::vector<Buffer>& parts);

/// A copy of UINT8 items as UINT64, eight to each and the first lowest, filled up with zeros.
Buffer as_words(const Buffer& bytes);

const char* dtype_name(serrate_dtype dtype);

}  // namespace serrate
