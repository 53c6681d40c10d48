#include "layout/take.hpp"

#include <fmt/format.h>

#include <serrate/error.hpp>

#include "layout/packing/deferred_fields.hpp"
#include "layout/time.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

Content take_regular(const Content& content, const Selection& selection, std::int64_t size) {
  const ListsPtr lists = Lists::regular(content.device(), size, selection.length);
  const Selection items = selection.index ? Selection(lists->spread(selection.index) * size + lists->ranks())
                                          : Selection::range(selection.start * size, lists->total());
  return make_list(lists, take(content.list()->content, items), content.parameters());
}

// The same node over other buffers and children, which must still be empty where they are dead.
template <class MoveBuffer, class MoveChild>
Content rebuild(const Content& content, Device& device, const Length& length, const MoveBuffer& move_buffer,
                const MoveChild& move_child) {
  if (const Unknown* unknown = content.unknown()) return make_unknown(device, length, unknown->refusal);
  if (const Primitive* numbers = content.primitive()) {
    const Buffer imaginary = numbers->imaginary ? move_buffer(numbers->imaginary) : Buffer();
    return make_primitive({numbers->dtype, move_buffer(numbers->data), imaginary}, content.parameters());
  }
  std::vector<Content> children;
  for (const Content& child : content.children()) children.push_back(move_child(child));
  if (const Option* option = content.option()) {
    const Buffer valid = move_buffer(option->valid);
    return make_option(valid, assume_blank(children[0], valid), content.parameters());
  }
  if (const Union* node = content.as_union()) {
    return make_union(move_buffer(node->tags), std::move(children), content.parameters());
  }
  const Record& record = *content.record();
  return make_record(device, length, std::move(children), record.is_tuple ? std::nullopt : std::optional(record.names),
                     content.parameters());
}

}  // namespace

Content take(const Content& content, const Selection& selection) {
  if (!selection.index && selection.start.known() == 0 && selection.length.same_as(content.length())) return content;
  if (const List* list = content.list()) {
    if (const auto size = list->lists->size()) return take_regular(content, selection, *size);
    return make_list(list->lists->take(selection), list->content, content.parameters());
  }
  if (Content rows = selection.index ? take_deferred(content, selection.index) : Content()) return rows;
  return rebuild(
      content, content.device(), selection.length, [&](const Buffer& buffer) { return selection.from(buffer); },
      [&](const Content& child) { return take(child, selection); });
}

Content take_live(const Content& content, const Buffer& index, const Buffer& live) {
  return blank(take(content, index), live);
}

Content take_optional(const Content& content, const Buffer& index, const Buffer& valid) {
  return make_option(valid, take(content, index));
}

Content keep_where(const Content& content, const Buffer& mask) {
  return !mask || mask.constant() == 1U ? content : take(content, true_positions(mask));
}

Content repeat_item(const Content& content, const Length& length) {
  return take(content, filled(content.device(), 0, length));
}

Content blank_content(const Content& content) {
  Device& device = content.device();
  const auto none = [&device](serrate_dtype dtype) { return filled(device, dtype, 0, 0); };
  std::vector<Content> children;
  for (const Content& child : content.children()) children.push_back(blank_content(child));
  if (const Primitive* numbers = content.primitive()) {
    const Buffer data = none(numbers->dtype.storage);
    return make_primitive({numbers->dtype, data, numbers->imaginary ? data : Buffer()}, content.parameters());
  }
  if (const List* list = content.list()) {
    const auto size = list->lists->size();
    const ListsPtr lists = size ? Lists::regular(device, *size, 0) : Lists::packed(filled(device, 0, 1), 0);
    return make_list(lists, children[0], content.parameters());
  }
  if (content.record() != nullptr) return with_fields(content, 0, std::move(children));
  if (content.option() != nullptr) return make_option(none(SERRATE_BOOL), children[0], content.parameters());
  if (content.as_union() != nullptr) return make_union(none(SERRATE_INT8), std::move(children), content.parameters());
  return make_unknown(device, 0, content.unknown()->refusal).with_parameters(content.parameters());
}

List packed(const List& list) {
  if (list.lists->is_packed()) return list;
  const Lists::Packing packing = list.lists->pack();
  return {packing.lists, take(list.content, packing.items)};
}

Content transfer(const Content& content, Device& device) {
  if (&content.device() == &device) return content;
  if (const List* list = content.list()) {
    return make_list(list->lists->on(device), transfer(list->content, device), content.parameters());
  }
  return rebuild(
      content, device, content.length(), [&](const Buffer& buffer) { return transfer(buffer, device); },
      [&](const Content& child) { return transfer(child, device); });
}

Primitive convert(const Primitive& numbers, const Dtype& dtype) {
  if (numbers.dtype == dtype) return numbers;
  if (numbers.dtype.is_time() && dtype.is_time()) return convert_time(numbers, dtype).time;
  const Buffer data = convert(numbers.data, dtype.storage);
  if (dtype.is_complex()) {
    return {dtype, data, numbers.imaginary ? convert(numbers.imaginary, dtype.storage) : filled_like(data, 0.0)};
  }
  if (dtype.is_bool() && numbers.imaginary) return {dtype, data | convert(numbers.imaginary, SERRATE_BOOL)};
  if (dtype.is_time() && is_float(numbers.data.dtype())) {
    return {dtype, choose(equal(numbers.data, numbers.data), data, kNotATime)};
  }
  return {dtype, data};
}

std::optional<Primitive> as_numbers(const Content& content, const Dtype& dtype) {
  if (const Primitive* numbers = content.primitive()) return *numbers;
  if (content.unknown() == nullptr) return std::nullopt;
  require_supported(content);
  const Buffer zeros = filled(content.device(), dtype.storage, 0, content.length());
  return Primitive{dtype, zeros, dtype.is_complex() ? zeros : Buffer()};
}

}  // namespace serrate
