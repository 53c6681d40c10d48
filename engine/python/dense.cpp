#include "python/dense.hpp"

#include <serrate/operations.hpp>

#include "ops/call.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate::python {
namespace {

// So that an extent in bytes, of the widest dtype, cannot overflow either.
constexpr std::int64_t kMostItems = INT64_MAX / 16;

std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > kMostItems || product < -kMostItems) {
    throw Error(ErrorKind::value, "the tensor is not valid: its shape and strides reach beyond any memory");
  }
  return product;
}

}  // namespace

Dense to_dense(const Array& array) {
  if (array.is_scalar()) return {{}, Call("to_numpy", array)[0]};
  Content content = Call("to_numpy", to_regular(array, std::nullopt))[0];
  Dense dense{{content.length().get()}};
  Buffer valid = validity(content);
  content = without_option(content);
  while (const List* list = content.dimension()) {
    dense.shape.push_back(list->lists->size().value_or(0));
    valid = both(list->lists->spread(valid), validity(list->content));
    content = without_option(list->content);
  }
  dense.items = make_option(valid, content);
  return dense;
}

bool is_lendable(const Array& array) {
  Content content = without_option(Call("to_numpy", array)[0]);
  for (const List* list = content.dimension(); list != nullptr; list = content.dimension()) {
    if (list->lists->pack().items.index) return false;
    content = without_option(list->content);
  }
  return content.primitive() != nullptr && !content.primitive()->imaginary;
}

Array from_dense(const Dense& dense) {
  if (dense.shape.empty()) return unwrap_item(dense.items);
  std::vector<Length> counts{1};
  for (const std::int64_t size : dense.shape) counts.push_back(counts.back() * size);
  if (counts.back().get() != dense.items.length().get())
    throw Error(ErrorKind::value, "the shape does not fit the items");
  Content content = dense.items;
  for (std::size_t axis = dense.shape.size() - 1; axis > 0; --axis) {
    content = make_regular(content, dense.shape[axis], counts[axis]);
  }
  return wrap(content);
}

Strides::Strides(std::vector<std::int64_t> shape, const std::int64_t* strides)
    : shape_(std::move(shape)), strides_(shape_.size()) {
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    const std::int64_t size = shape_[axis];
    if (size < 0) throw Error(ErrorKind::value, "the tensor is not valid: it has a negative size");
    // The stride of a dimension of one item means nothing.
    strides_[axis] = strides != nullptr && size > 1 ? strides[axis] : count_;
    is_row_major_ = is_row_major_ && strides_[axis] == count_;
    count_ = checked_product(count_, size);
    const std::int64_t reach = checked_product(strides_[axis], std::max<std::int64_t>(size - 1, 0));
    start_ += std::min<std::int64_t>(reach, 0);
    extent_ = checked_product(extent_ + std::abs(reach), 1);
  }
  if (count_ != 0) return;
  start_ = extent_ = 0;
  is_row_major_ = true;
}

Array Strides::over(const Buffer& stretch, const Dtype& dtype) const {
  if (is_row_major_ && !dtype.is_complex()) return from_dense({shape_, make_primitive({dtype, stretch})});
  Buffer position = iota(stretch.device(), count_);
  if (!is_row_major_) {
    Buffer rest = position;
    position = filled(stretch.device(), -start_, count_);
    for (std::size_t axis = shape_.size(); axis-- > 0;) {
      position = position + rest % shape_[axis] * strides_[axis];
      rest = rest / shape_[axis];
    }
  }
  const Primitive numbers = dtype.is_complex()
                                ? Primitive{dtype, gather(stretch, position * 2), gather(stretch, position * 2 + 1)}
                                : Primitive{dtype, gather(stretch, position)};
  return from_dense({shape_, make_primitive(numbers)});
}

Buffer interleaved(const Primitive& numbers) {
  if (!numbers.imaginary) return numbers.data;
  const Buffer position = iota(numbers.data.device(), numbers.data.length() * 2);
  return select(equal(position & 1, 0), gather(numbers.data, position >> 1), gather(numbers.imaginary, position >> 1));
}

}  // namespace serrate::python
