// The array, and how to make one and get its contents back. serrate/operations.hpp computes on it.
#pragma once

#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <serrate/backend.hpp>
#include <serrate/error.hpp>
#include <serrate/value.hpp>

namespace serrate {

class Index;

/// An immutable, cheap handle to a ragged array on one backend, or to one item of one: a number, string or record.
/// Its buffers may be virtual: loaded and computed only when something needs them. Any thread may use it.
class Array {
 public:
  // A literal has no backend and, if it is a number, no fixed dtype: it follows the array that it is applied to.
  // NOLINTBEGIN(google-explicit-constructor)
  Array(Value literal);
  template <class T>
  requires std::is_arithmetic_v<T> Array(T number) : Array(Value(number)) {}
  Array(const char* text) : Array(Value(text)) {}
  // NOLINTEND(google-explicit-constructor)

  /// Whether this is one item rather than an array of them.
  bool is_scalar() const;
  /// Throws for a scalar.
  std::int64_t length() const;
  /// Awkward's type string, such as "3 * var * ?float32".
  std::string type() const;
  /// The names of the outermost records' fields.
  std::vector<std::string> fields() const;
  Backend backend() const;
  /// Whether any buffer has yet to be loaded or computed.
  bool is_virtual() const;

  Value to_list() const;

  /// x["pt"], x[3], x[Range{1, 5}], x[x > 0].
  Array operator[](const Index& index) const;
  /// Python's x[a, b, ...].
  Array at(const std::vector<Index>& indexes) const;

  struct State;
  explicit Array(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

/// Python's start:stop:step.
struct Range {
  std::optional<std::int64_t> start = std::nullopt;
  std::optional<std::int64_t> stop = std::nullopt;
  std::optional<std::int64_t> step = std::nullopt;
};
struct Ellipsis {};
struct NewAxis {};
struct Fields {
  std::vector<std::string> names;
};

/// One entry of a subscript.
class Index {
 public:
  using Variant = std::variant<std::int64_t, Range, Ellipsis, NewAxis, std::string, Fields, Array>;

  // NOLINTBEGIN(google-explicit-constructor)
  Index(std::int64_t position) : entry(position) {}
  Index(int position) : entry(std::int64_t{position}) {}
  Index(Range range) : entry(range) {}
  Index(Ellipsis ellipsis) : entry(ellipsis) {}
  Index(NewAxis axis) : entry(axis) {}
  Index(std::string field) : entry(std::move(field)) {}
  Index(const char* field) : entry(std::string(field)) {}
  Index(Fields fields) : entry(std::move(fields)) {}
  Index(Array array) : entry(std::move(array)) {}
  // NOLINTEND(google-explicit-constructor)

  Variant entry;
};

/// Items in host memory. An array on a host backend shares that memory, so it must not change afterwards.
struct HostBuffer {
  std::shared_ptr<const void> data;
  std::string dtype;  ///< NumPy's name, such as "float32".
  std::int64_t length = 0;
};

template <class T>
requires std::is_arithmetic_v<T> &&(!std::same_as<T, bool>)HostBuffer host_buffer(std::vector<T> items) {
  const auto owner = std::make_shared<const std::vector<T>>(std::move(items));
  const char* kind = std::is_floating_point_v<T> ? "float" : std::is_signed_v<T> ? "int" : "uint";
  return {{owner, owner->data()}, kind + std::to_string(8 * sizeof(T)), std::ssize(*owner)};
}

/// Called when its buffer is first needed, on whichever thread needs it, and never again unless it throws.
using Generator = std::function<HostBuffer()>;
using BufferMap = std::map<std::string, std::variant<HostBuffer, Generator>>;

/// An array from the JSON of an Awkward form and buffers named "{form_key}-{attribute}". Memory is validated now, and a
/// generator's buffer when it arrives.
Array from_buffers(const std::string& form, std::int64_t length, const BufferMap& buffers, const Backend& backend = {});

struct Buffers {
  std::string form;
  std::int64_t length = 0;
  BufferMap buffers;  ///< All in memory.
};
Buffers to_buffers(const Array& array);

// Made with no backend, these arrays are on the default one, and move to that of any array that they are applied to.

/// Infers the type as Awkward's from_iter does. A list gives an array, and anything else a scalar.
Array from_list(const Value& value, const std::optional<Backend>& backend = std::nullopt);
/// A flat array.
Array from_host(const HostBuffer& items, const std::optional<Backend>& backend = std::nullopt);

/// Loads nothing, and copies nothing between host backends.
Array to_backend(const Array& array, const Backend& backend);

/// Loads and computes every buffer, waits for the backend, and returns the array.
Array materialize(const Array& array);

/// 32 hexadecimal digits: a hash of the type and of the values' bits, which does not depend on layout or backend.
std::string digest(const Array& array);

/// The first and last items, and the type. Loads nothing: "??" stands for what has yet to be loaded.
std::string to_string(const Array& array, int rows = 20, int width = 100);
std::ostream& operator<<(std::ostream& stream, const Array& array);

}  // namespace serrate
