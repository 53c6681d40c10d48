// Buffers that come from the host, now or when they are first needed.
#pragma once

#include <functional>
#include <string>
#include <unordered_set>

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// What else is about to be loaded. A generator that can get its items from several places, as Parquet's offsets come
/// with any column beneath them, asks before it chooses.
class Demand {
 public:
  explicit Demand(std::span<const NodePtr> roots) : roots_(roots) {}

  /// Whether the computation under way will run the generator with this key.
  bool needs(const void* key) const;
  /// Whether that generator belongs to an operand of the operation under way, so that it may be needed next.
  bool expects(const void* key) const;

 private:
  using Keys = std::unordered_set<const void*>;
  static Keys keys_of(std::span<const NodePtr> roots);

  std::span<const NodePtr> roots_;
  mutable std::optional<Keys> needed_;
  mutable std::optional<Keys> expected_;
};

/// While it lives, tells this thread's Demands what the operation under way works on.
class Expectation {
 public:
  /// `operands` is called only if a generator asks.
  explicit Expectation(std::function<std::vector<Buffer>()> operands);
  ~Expectation();
  Expectation(const Expectation&) = delete;
  Expectation& operator=(const Expectation&) = delete;

 private:
  friend class Demand;
  std::function<std::vector<Buffer>()> operands_;
  const Expectation* outer_;
};

/// A materialized buffer. A host backend shares the memory.
Buffer upload(Device& device, const HostItems& items);
/// The same for a few items written in a query, such as a string. Equal ones give equal buffers, so work on them is
/// shared.
Buffer upload_literal(Device& device, const HostItems& items);

struct Source {
  /// For messages.
  std::string name;
  serrate_dtype dtype;
  /// Runs at most once, unless it throws.
  std::function<HostItems(const Demand&)> generate;
  const void* key = nullptr;
};

/// The first `length` items that the source supplies. Fewer, or another dtype, is an error when they arrive.
Buffer generated(Device& device, Source source, const Length& length);

/// All that the source supplies, however many that turns out to be.
Buffer generated(Device& device, Source source);

/// A buffer whose definition has to wait until the buffers in `uses` have arrived. `define` may check them and throw.
/// A `name`, in static storage, promises that the same name and uses always define the same buffer.
Buffer defined_later(serrate_dtype dtype, const Length& length, const std::vector<Buffer>& uses,
                     std::function<Buffer()> define, std::string_view name = {});

/// A length that the host computes from these others, when it is first needed.
Length computed_length(const std::vector<Length>& uses, std::function<std::int64_t()> compute);

}  // namespace serrate
