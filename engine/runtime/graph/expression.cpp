#include "runtime/graph/expression.hpp"

#include <bit>
#include <serrate/sdk/opcodes.hpp>
#include <serrate/sdk/types.hpp>

#include "runtime/graph/backlog.hpp"
#include "runtime/graph/fold_constant.hpp"
#include "runtime/graph/key.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/within.hpp"

namespace serrate {
namespace {

using std::int64_t;

Buffer step(serrate_op op, serrate_dtype dtype, const Buffer& a, const Buffer& b = {}, std::uint64_t immediate = 0) {
  const Length& length = b && !a.length().known() && b.length().known() ? b.length() : a.length();
  const auto first = a.constant();
  const auto second = first && b ? b.constant() : first;
  if (first && second) {
    const serrate_instruction folded{.op = static_cast<std::uint8_t>(op),
                                     .type = static_cast<std::uint8_t>(sdk::value_type(dtype)),
                                     .operand_type = static_cast<std::uint8_t>(sdk::value_type(a.dtype())),
                                     .immediate = immediate};
    return filled(a.device(), dtype, fold_constant(folded, *first, *second), length);
  }
  return instruction(a.device(), dtype, length, {.op = op, .immediate = immediate, .inputs = {a.node(), b.node()}});
}

// The same values under another dtype that can hold them.
Buffer relabel(const Buffer& a, serrate_dtype dtype) {
  return a.dtype() == dtype ? a : step(SERRATE_OP_CAST, dtype, a);
}

Buffer saturate(const Buffer& wide, serrate_dtype dtype) {
  const int bits = 8 * sdk::item_size(dtype);
  const bool is_signed = dtype < SERRATE_UINT8;
  const int64_t highest = (int64_t{1} << (is_signed ? bits - 1 : bits)) - 1;
  return relabel(lesser(greater(wide, is_signed ? -highest - 1 : 0), highest), dtype);
}

bool is_index(const Buffer& buffer) {
  const auto recipe = buffer.node()->recipe();
  return recipe && recipe->kind == Recipe::Kind::instruction && recipe->op == SERRATE_OP_INDEX;
}

// Whether combining with `b` leaves an INT64 or a BOOL as it is.
bool is_identity(serrate_op op, const Buffer& a, const Buffer& b) {
  if (a.dtype() != SERRATE_INT64 && a.dtype() != SERRATE_BOOL) return false;
  const auto word = b.constant();
  if (word == 0U) return op == SERRATE_OP_ADD || op == SERRATE_OP_SUBTRACT;
  if (word != 1U) return false;
  return op == SERRATE_OP_MULTIPLY || op == SERRATE_OP_FLOOR_DIVIDE ||
         (op == SERRATE_OP_AND && a.dtype() == SERRATE_BOOL);
}

// The reciprocal of a power of two is exact, so multiplying by it rounds as dividing does. Null for other divisors.
Buffer exact_reciprocal(const Buffer& divisor) {
  const auto word = divisor.constant();
  if (!word) return {};
  const double value =
      divisor.dtype() == SERRATE_FLOAT64 ? sdk::from_word<double>(*word) : sdk::from_word<float>(*word);
  const bool is_power = value >= 0x1p-100 && value <= 0x1p100 && sdk::to_word(value) << 12 == 0;
  return is_power ? filled_like(divisor, 1 / value) : Buffer();
}

// Flooring an INT64 by a power of two is a shift, and the remainder a mask. Null for other divisors.
Buffer divided_by_power(serrate_op op, const Buffer& a, const Buffer& divisor) {
  const auto word = static_cast<int64_t>(divisor.constant().value_or(0));
  if (sdk::value_type(a.dtype()) != SERRATE_INT64 || word < 2 || (word & (word - 1)) != 0) return {};
  return op == SERRATE_OP_REMAINDER ? a & (word - 1) : a >> std::countr_zero(static_cast<std::uint64_t>(word));
}

}  // namespace

bool is_float(serrate_dtype dtype) {
  return dtype == SERRATE_FLOAT16 || dtype == SERRATE_FLOAT32 || dtype == SERRATE_FLOAT64;
}

Buffer filled(Device& device, serrate_dtype dtype, std::uint64_t word, const Length& length) {
  return instruction(device, dtype, length, {.op = SERRATE_OP_CONSTANT, .immediate = word});
}

Buffer filled(Device& device, const Length& value, const Length& length) {
  if (const auto known = value.known()) return filled(device, SERRATE_INT64, *known, length);
  return instruction(device, SERRATE_INT64, length, {.op = SERRATE_OP_CONSTANT, .inputs = {value.node()}});
}

Buffer filled_like(const Buffer& like, double value) {
  const Buffer real = filled(like.device(), SERRATE_FLOAT64, sdk::to_word(value), like.length());
  return convert(real, sdk::value_type(like.dtype()));
}

Buffer filled_like(const Buffer& like, const Length& value) {
  return convert(filled(like.device(), value, like.length()), sdk::value_type(like.dtype()));
}

Buffer bools(Device& device, bool value, const Length& length) {
  return filled(device, SERRATE_BOOL, value ? 1 : 0, length);
}

Buffer iota(Device& device, const Length& length) {
  return instruction(device, SERRATE_INT64, length, {.op = SERRATE_OP_INDEX});
}

Buffer list_of(const Buffer& offsets, const Length& length) {
  return instruction(offsets.device(), SERRATE_INT64, length, {.op = SERRATE_OP_LIST, .inputs = {offsets.node()}});
}

Buffer rank_of(const Buffer& offsets, const Length& length) {
  return instruction(offsets.device(), SERRATE_INT64, length, {.op = SERRATE_OP_RANK, .inputs = {offsets.node()}});
}

Buffer compute(serrate_op op, const Buffer& a) { return step(op, sdk::value_type(a.dtype()), a); }

Buffer compute(serrate_op op, const Buffer& a, const Buffer& b) {
  if (is_identity(op, a, b)) return a;
  if (const Buffer factor = op == SERRATE_OP_DIVIDE ? exact_reciprocal(b) : Buffer()) {
    return compute(SERRATE_OP_MULTIPLY, a, factor);
  }
  const bool floors = op == SERRATE_OP_FLOOR_DIVIDE || op == SERRATE_OP_REMAINDER;
  if (Buffer quicker = floors ? divided_by_power(op, a, b) : Buffer()) return quicker;
  if (op != SERRATE_OP_SUBTRACT && op != SERRATE_OP_FLOOR_DIVIDE && is_identity(op, b, a)) return b;
  return step(op, sdk::op_info(op).is_comparison() ? SERRATE_BOOL : sdk::value_type(a.dtype()), a, b);
}

Buffer select(const Buffer& condition, const Buffer& chosen, const Buffer& otherwise) {
  const serrate_dtype dtype = chosen.dtype() == otherwise.dtype() ? chosen.dtype() : sdk::value_type(chosen.dtype());
  if (const auto always = condition.constant()) return relabel(*always != 0 ? chosen : otherwise, dtype);
  if (chosen.is(otherwise) || (chosen.constant() && chosen.constant() == otherwise.constant())) {
    return relabel(chosen, dtype);
  }
  return instruction(condition.device(), dtype, condition.length(),
                     {.op = SERRATE_OP_SELECT, .inputs = {chosen.node(), otherwise.node(), condition.node()}});
}

Buffer convert(const Buffer& a, serrate_dtype dtype) {
  if (a.dtype() == dtype) return a;
  if (dtype == sdk::value_type(dtype)) return step(SERRATE_OP_CAST, dtype, a);
  if (dtype == SERRATE_FLOAT16) {
    // An integer that float64 would round is far beyond float16's range, so this rounds only once.
    return step(SERRATE_OP_NARROW, dtype, is_float(a.dtype()) ? a : convert(a, SERRATE_FLOAT64), {}, dtype);
  }
  const Buffer wide = sdk::value_type(a.dtype()) == SERRATE_INT64 ? a : convert(a, SERRATE_INT64);
  return is_float(a.dtype()) ? saturate(wide, dtype) : step(SERRATE_OP_NARROW, dtype, wide, {}, dtype);
}

Buffer reinterpret(const Buffer& a, serrate_dtype dtype) { return step(SERRATE_OP_BITS, dtype, a); }

Buffer gather(const Buffer& source, const Buffer& index) {
  if (const auto word = source.constant()) return filled(source.device(), source.dtype(), *word, index.length());
  if (is_index(index) && index.length().same_as(source.length())) return source;
  if (is_index(source)) return convert(index, SERRATE_INT64);
  if (Buffer shorter = gather_through_chain(source, index)) return shorter;
  return instruction(source.device(), source.dtype(), index.length(),
                     {.op = SERRATE_OP_GATHER, .inputs = {source.node(), index.node()}});
}

Buffer slice(const Buffer& source, const Length& start, const Length& length) {
  const auto first = start.known();
  if (first == 0 && length.same_as(source.length())) return source;
  if (const auto word = source.constant()) return filled(source.device(), source.dtype(), *word, length);
  const Node& node = *source.node();
  const auto recipe = node.recipe();
  const Fingerprint identity = Key("slice").add(source).add(start).add(length).fingerprint();
  if (!recipe && first && length.known()) {
    auto part = std::make_shared<Node>(node.device, node.dtype, view(node, *first, length.get()), identity);
    part->may_change = node.may_change;
    return Buffer(std::move(part));
  }
  Recipe sliced{.kind = Recipe::Kind::slice, .inputs = {source.node(), first ? nullptr : start.node()}};
  sliced.immediate = first.value_or(0);
  if (first && recipe && recipe->kind == Recipe::Kind::slice && !recipe->inputs[1]) {
    sliced.inputs[0] = recipe->inputs[0];
    sliced.immediate += recipe->immediate;
  }
  // Without bound_inputs(): a row range loads nothing, however long the chain behind it.
  return Buffer(Node::share(std::make_shared<Node>(node.device, node.dtype, length, identity, std::move(sliced))));
}

Buffer within(const Buffer& positions, const Within& place) {
  Recipe whole{.op = SERRATE_OP_CAST, .inputs = {positions.node()}};
  bound_inputs(whole);
  const Fingerprint identity = Key("within").add(positions).add(place.offsets).add(Buffer(place.list)).fingerprint();
  const auto copy =
      std::make_shared<Node>(&positions.device(), SERRATE_INT64, positions.length(), identity, std::move(whole));
  copy->within = place;
  return Buffer(Node::share(copy));
}

Buffer within(const Buffer& positions, const Buffer& offsets, const Buffer& list) {
  return within(positions, {offsets.fingerprint(), list.node()});
}

Buffer Operand::like(const Buffer& other) const {
  if (buffer_) return buffer_;
  return real_ ? filled_like(other, *real_) : filled_like(other, integer_);
}

Buffer operator+(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_ADD, a, b.like(a)); }
Buffer operator-(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_SUBTRACT, a, b.like(a)); }
Buffer operator*(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_MULTIPLY, a, b.like(a)); }
Buffer operator/(const Buffer& a, const Operand& b) {
  return compute(is_float(a.dtype()) ? SERRATE_OP_DIVIDE : SERRATE_OP_FLOOR_DIVIDE, a, b.like(a));
}
Buffer operator%(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_REMAINDER, a, b.like(a)); }
Buffer operator&(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_AND, a, b.like(a)); }
Buffer operator|(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_OR, a, b.like(a)); }
Buffer operator^(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_XOR, a, b.like(a)); }
Buffer operator<<(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_SHIFT_LEFT, a, b.like(a)); }
Buffer operator>>(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_SHIFT_RIGHT, a, b.like(a)); }
Buffer operator<(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_LESS, a, b.like(a)); }
Buffer operator<=(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_LESS_EQUAL, a, b.like(a)); }
Buffer operator>(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_LESS, b.like(a), a); }
Buffer operator>=(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_LESS_EQUAL, b.like(a), a); }
Buffer equal(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_EQUAL, a, b.like(a)); }
Buffer differs(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_NOT_EQUAL, a, b.like(a)); }
Buffer lesser(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_MINIMUM, a, b.like(a)); }
Buffer greater(const Buffer& a, const Operand& b) { return compute(SERRATE_OP_MAXIMUM, a, b.like(a)); }
Buffer operator-(const Buffer& a) { return compute(SERRATE_OP_NEGATE, a); }
Buffer operator~(const Buffer& a) { return compute(SERRATE_OP_NOT, a); }

Buffer choose(const Buffer& condition, const Operand& chosen, const Operand& otherwise) {
  const Buffer& given = chosen.buffer() ? chosen.buffer() : otherwise.buffer();
  const Buffer like = given ? given : filled(condition.device(), 0, condition.length());
  const auto arm = [&like](const Operand& operand) {
    return operand.buffer() ? operand.buffer() : convert(operand.like(like), like.dtype());
  };
  return select(condition, arm(chosen), arm(otherwise));
}

Buffer both(const Buffer& a, const Buffer& b) {
  if (!a) return b;
  return !b || a.is(b) ? a : a & b;
}

}  // namespace serrate
