#include "io/arrow/library/join.hpp"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <cstring>

#include "base/tasks.hpp"
#include "io/arrow/library/failures.hpp"

namespace serrate::files {
namespace {

using std::int64_t;
using Data = std::shared_ptr<arrow::ArrayData>;
using Pieces = arrow::ArrayDataVector;

/// Enough to outweigh handing a task to a thread.
constexpr int64_t kBytesPerTask = 2 << 20;

/// Allocates the joined array at once, and puts off filling its large buffers until run().
class Joiner {
 public:
  Data plan(const Pieces& pieces) {
    const auto& type = pieces[0]->type;
    const bool is_numbers = arrow::is_primitive(type->id()) && type->id() != arrow::Type::BOOL;
    const bool is_wrapper = type->id() == arrow::Type::STRUCT && type->num_fields() == 1;
    if (!is_numbers && !is_wrapper && type->id() != arrow::Type::LARGE_LIST) return concatenate(pieces);

    int64_t length = 0;
    for (const Data& piece : pieces) {
      if (__builtin_add_overflow(length, piece->length, &length)) throw std::runtime_error("a column is too long");
    }
    const auto bitmap = join_validity(pieces, length);
    Data joined = arrow::ArrayData::Make(type, length, {bitmap}, bitmap ? arrow::kUnknownNullCount : 0);
    Pieces children;
    if (is_numbers) {
      joined->buffers.push_back(values(pieces, length));
    } else if (is_wrapper) {
      for (const Data& piece : pieces) children.push_back(reach(*piece, piece->offset, piece->offset + piece->length));
    } else {
      joined->buffers.push_back(offsets(pieces, length, children));
    }
    if (!is_numbers) joined->child_data = {plan(children)};
    return joined;
  }

  void run() const {
    for_each_in_parallel(static_cast<int>(tasks_.size()), [this](int task) {
      for (const auto& copy : tasks_[task]) copy();
    });
  }

 private:
  static Data concatenate(const Pieces& pieces) {
    arrow::ArrayVector arrays(pieces.size());
    std::transform(pieces.begin(), pieces.end(), arrays.begin(), arrow::MakeArray);
    // Arrow follows offsets, which in a damaged file can point anywhere.
    for (const auto& array : arrays) check(array->type()->num_fields() > 0 ? array->ValidateFull() : array->Validate());
    return check(arrow::Concatenate(arrays))->data();
  }

  static Data reach(const arrow::ArrayData& parent, int64_t first, int64_t last) {
    const Data& child = parent.child_data[0];
    if (first < 0 || last < first || last > child->length) throw std::runtime_error("a list lies outside its items");
    return child->Slice(first, last - first);
  }

  std::shared_ptr<arrow::Buffer> values(const Pieces& pieces, int64_t length) {
    const int64_t width = pieces[0]->type->byte_width();
    std::shared_ptr<arrow::Buffer> buffer = check(arrow::AllocateBuffer(length * width));
    std::uint8_t* to = buffer->mutable_data();
    for (const Data& piece : pieces) {
      const auto* from = piece->GetValues<std::uint8_t>(1, piece->offset * width);
      later(piece->length, width, [=](int64_t first, int64_t last) {
        std::memcpy(to + first * width, from + first * width, (last - first) * width);
      });
      to += piece->length * width;
    }
    return buffer;
  }

  /// The offsets between a piece's first and last are only shifted. Whoever reads them checks their order.
  std::shared_ptr<arrow::Buffer> offsets(const Pieces& pieces, int64_t length, Pieces& children) {
    std::shared_ptr<arrow::Buffer> buffer = check(arrow::AllocateBuffer((length + 1) * 8));
    auto* to = buffer->mutable_data_as<std::uint64_t>();
    std::uint64_t total = 0;
    for (const Data& piece : pieces) {
      const auto* from = piece->GetValues<int64_t>(1);
      children.push_back(piece->length == 0 ? reach(*piece, 0, 0) : reach(*piece, from[0], from[piece->length]));
      later(piece->length, 8, [=](int64_t first, int64_t last) {
        const std::uint64_t shift = total - from[0];
        for (int64_t k = first; k < last; ++k) to[k] = from[k] + shift;
      });
      to += piece->length;
      total += children.back()->length;
    }
    *to = total;
    return buffer;
  }

  void later(int64_t count, int64_t width, const std::function<void(int64_t, int64_t)>& copy) {
    for (int64_t first = 0, last = 0; first < count; first = last) {
      last = std::min(count, first + kBytesPerTask / width);
      if (tasks_.empty() || bytes_in_last_task_ >= kBytesPerTask) {
        tasks_.emplace_back();
        bytes_in_last_task_ = 0;
      }
      tasks_.back().emplace_back([=] { copy(first, last); });
      bytes_in_last_task_ += (last - first) * width;
    }
  }

  std::vector<std::vector<std::function<void()>>> tasks_;
  int64_t bytes_in_last_task_ = 0;
};

}  // namespace

std::shared_ptr<arrow::Buffer> join_validity(const Pieces& pieces, int64_t length) {
  const auto has_missing = [](const Data& piece) { return piece->buffers[0] && piece->GetNullCount() != 0; };
  if (std::none_of(pieces.begin(), pieces.end(), has_missing)) return nullptr;
  auto bitmap = check(arrow::AllocateEmptyBitmap(length));
  int64_t at = 0;
  for (const Data& piece : pieces) {
    if (has_missing(piece)) {
      arrow::internal::CopyBitmap(piece->buffers[0]->data(), piece->offset, piece->length, bitmap->mutable_data(), at);
    } else {
      arrow::bit_util::SetBitsTo(bitmap->mutable_data(), at, piece->length, true);
    }
    at += piece->length;
  }
  return bitmap;
}

Data join(const Pieces& pieces) {
  Joiner joiner;
  Data joined = joiner.plan(pieces);
  joiner.run();
  return joined;
}

}  // namespace serrate::files
