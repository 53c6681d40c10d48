// The rows of one node of an Arrow array that its parents reach, and that node's buffers as host items.
#pragma once

#include <serrate/arrow_abi.h>

#include <string_view>
#include <utility>

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// Owns an Arrow schema and array.
struct ArrowData {
  ArrowData() = default;
  ArrowData(ArrowData&& other) noexcept
      : schema(std::exchange(other.schema, {})), array(std::exchange(other.array, {})) {}
  ArrowData& operator=(ArrowData&&) = delete;
  ~ArrowData();

  ArrowSchema schema{};
  ArrowArray array{};
};

/// The dtype of an Arrow format's values or, for a list or string, of its offsets.
std::optional<serrate_dtype> arrow_storage(std::string_view format);

/// The N of the formats "w:N" and "+w:N".
std::optional<std::int64_t> arrow_fixed_size(std::string_view format);

/// The bytes in one item, if the format gives all the same number.
std::optional<std::int64_t> arrow_width(std::string_view format);

/// Every function throws if the structs contradict each other.
class Window {
 public:
  /// All rows. `name` is for messages.
  Window(const std::shared_ptr<const ArrowData>& data, std::string name);

  std::int64_t length() const { return length_; }

  bool has_nulls() const;

  /// What these rows reach of a child: for a list, from its first offset to its last. All of it, where they have
  /// indexes into it.
  Window child(std::int64_t index) const;
  Window dictionary() const;

  /// One bit a row, least significant first.
  HostItems validity() const;
  HostItems bits() const;
  /// One item a row, or a dictionary's indexes, converted to `dtype`.
  HostItems values(serrate_dtype dtype) const;
  /// One more than there are rows, converted to `dtype`. They need not start at 0.
  HostItems offsets(serrate_dtype dtype) const;
  /// The bytes of these rows' strings, or of their items of one width.
  HostItems bytes() const;
  /// The same for each row that is not null.
  std::vector<std::string> texts() const;
  /// Of list views, whose offsets are their values(). As INT64.
  HostItems sizes() const;
  /// Of run-end encoding: for each row, its run. As INT64.
  HostItems runs() const;
  HostItems type_ids() const;
  /// Of a dense union.
  HostItems union_offsets() const;

 private:
  Window(const Window& parent, const ArrowSchema* schema, const ArrowArray* array, std::int64_t start,
         std::int64_t length);

  [[noreturn]] void refuse(const std::string& problem) const;
  std::string_view format() const { return schema_->format; }
  HostItems items(int buffer, serrate_dtype dtype, std::int64_t start, std::int64_t length) const;
  HostItems bitmap(int buffer) const;
  std::pair<std::int64_t, std::int64_t> reach() const;
  std::string_view view_at(std::int64_t row) const;

  std::shared_ptr<const ArrowData> owner_;
  std::string name_;
  const ArrowSchema* schema_;
  const ArrowArray* array_;
  std::int64_t start_;  // In the buffers, so with the array's own offset.
  std::int64_t length_;
};

}  // namespace serrate
