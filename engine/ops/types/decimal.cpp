#include "ops/types/decimal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "layout/take.hpp"
#include "ops/ufunc/table.hpp"

namespace serrate {
namespace {

using std::int64_t;

// An INT64 has room for the sum of 2^39 limbs, or of many products of two.
constexpr int kLimbBits = 24;
constexpr int64_t kLimbMask = (1 << kLimbBits) - 1;
constexpr int kDigitsOfCount = 12;
// A limb times 10^9 fits too.
constexpr int kDigitsAtOnce = 9;
constexpr int kDigitsInWord = 18;

int64_t power_of_ten(int digits) { return digits == 0 ? 1 : 10 * power_of_ten(digits - 1); }

// Integers of any size, which stand for themselves divided by 10^scale.
struct Number {
  /// Least significant first. The last has the sign, and the others are from 0 to kLimbMask.
  std::vector<Buffer> limbs;
  /// A bound on the size.
  int digits;
  int scale;

  Buffer is_negative() const { return limbs.back() < 0; }
  Buffer limb(std::size_t k) const { return k < limbs.size() ? limbs[k] : filled_like(limbs[0], 0.0); }

  Buffer sign() const {
    Buffer any = limbs[0];
    for (const Buffer& part : std::span(limbs).subspan(1)) any = any | part;
    return choose(is_negative(), -1, convert(differs(any, 0), SERRATE_INT64));
  }

  /// 64 bits of the two's complement.
  Buffer word(int index) const {
    Buffer bits = filled_like(limbs[0], 0.0);
    for (int k = 0; k < std::ssize(limbs); ++k) {
      const int shift = kLimbBits * k - 64 * index;
      if (shift >= 64 || (shift <= -kLimbBits && k + 1 < std::ssize(limbs))) continue;
      bits = bits | (shift >= 0 ? limbs[k] << shift : limbs[k] >> std::min(-shift, 63));
    }
    return bits;
  }
};

// The number whose limbs, before any carry, are `term(k)` for each k below `count`.
template <class Term>
Number carried(std::size_t count, int digits, int scale, const Term& term) {
  // A digit takes less than 10/3 bits.
  const std::size_t size = std::max<std::size_t>(count, digits * 10 / 3 / kLimbBits + 1);
  Number number{{term(0)}, digits, scale};
  for (std::size_t k = 1; k < size; ++k) {
    const Buffer carry = number.limbs.back() >> kLimbBits;
    number.limbs.back() = number.limbs.back() & kLimbMask;
    number.limbs.push_back(k < count ? term(k) + carry : carry);
  }
  return number;
}

Number number_of(const Content& content) {
  const DecimalType type = exact_type(content).value_or(DecimalType{});
  if (const Primitive* integers = content.primitive()) {
    const Buffer word = convert(integers->data, SERRATE_INT64);
    const Buffer top = word >> 2 * kLimbBits;
    return {{word & kLimbMask, (word >> kLimbBits) & kLimbMask, integers->dtype.is_unsigned() ? top & 0xffff : top},
            type.precision,
            0};
  }
  const List& list = *content.list();
  const int size = std::min(type.bits / 8, type.precision <= kDigitsInWord      ? 8
                                           : type.precision <= kDigitsIn128Bits ? 16
                                                                                : 32);
  Number number{{}, type.precision, type.scale};
  for (int k = 0; k < size; ++k) {
    const Buffer stored = gather(list.content.primitive()->data, list.lists->starts() + k);
    const Buffer byte = convert(k + 1 < size ? stored : convert(stored, SERRATE_INT8), SERRATE_INT64);
    if (k % 3 == 0) {
      number.limbs.push_back(byte);
    } else {
      number.limbs.back() = number.limbs.back() | byte << k % 3 * 8;
    }
  }
  return number;
}

// With no fewer digits after the point.
Number rescaled(Number x, int scale) {
  while (x.scale < scale) {
    const int step = std::min(scale - x.scale, kDigitsAtOnce);
    x = carried(x.limbs.size(), x.digits + step, x.scale + step,
                [&](std::size_t k) { return x.limbs[k] * power_of_ten(step); });
  }
  return x;
}

// 10^-scale, once for each item of `like`.
Number unit(const Number& like, int scale) { return {{filled_like(like.limbs[0], 1.0)}, 1, scale}; }

Number plus(const Number& a, const Number& b, bool subtracts = false) {
  const Number x = rescaled(a, b.scale);
  const Number y = rescaled(b, a.scale);
  return carried(std::max(x.limbs.size(), y.limbs.size()), std::max(x.digits, y.digits) + 1, x.scale,
                 [&](std::size_t k) { return subtracts ? x.limb(k) - y.limb(k) : x.limb(k) + y.limb(k); });
}

Number minus(const Number& a, const Number& b) { return plus(a, b, true); }

Number times(const Number& a, const Number& b) {
  return carried(a.limbs.size() + b.limbs.size() - 1, a.digits + b.digits, a.scale + b.scale, [&](std::size_t k) {
    Buffer sum = a.limbs[0] * b.limb(k);
    for (std::size_t j = 1; j <= k && j < a.limbs.size(); ++j) {
      if (k - j < b.limbs.size()) sum = sum + a.limbs[j] * b.limbs[k - j];
    }
    return sum;
  });
}

Number chosen(const Buffer& condition, const Number& a, const Number& b) {
  const Number x = rescaled(a, b.scale);
  const Number y = rescaled(b, a.scale);
  return carried(std::max(x.limbs.size(), y.limbs.size()), std::max(x.digits, y.digits), x.scale,
                 [&](std::size_t k) { return select(condition, x.limb(k), y.limb(k)); });
}

Number negated(const Number& x) {
  return carried(x.limbs.size(), x.digits, x.scale, [&x](std::size_t k) { return -x.limbs[k]; });
}

Number magnitude(const Number& x) { return chosen(x.is_negative(), negated(x), x); }

// With at most `scale` digits after the point. `how` is the name of a ufunc: floor, ceil, trunc or rint.
Number rounded(const Number& x, int scale, std::string_view how) {
  if (x.scale <= scale) return x;
  const Number size = magnitude(x);
  Number whole = size;
  while (whole.scale > scale) {
    const int step = std::min(whole.scale - scale, kDigitsAtOnce);
    Buffer rest = filled_like(x.limbs[0], 0.0);
    for (auto limb = whole.limbs.rbegin(); limb != whole.limbs.rend(); ++limb) {
      const Buffer part = (rest << kLimbBits) + *limb;
      *limb = part / power_of_ten(step);
      rest = part - *limb * power_of_ten(step);
    }
    whole.digits = std::max(whole.digits - step, 0);
    whole.scale -= step;
  }
  if (how != "trunc") {
    const Number rest = minus(size, whole);
    const Buffer away = how == "rint"    ? minus(plus(rest, rest), unit(x, scale)).sign() + (whole.limbs[0] & 1) > 0
                        : how == "floor" ? (rest.sign() > 0) & x.is_negative()
                                         : (rest.sign() > 0) & ~x.is_negative();
    whole = plus(whole, {{convert(away, SERRATE_INT64)}, 0, scale});
  }
  return chosen(x.is_negative(), negated(whole), whole);
}

// The number has the type's scale.
Content stored(const Number& x, const DecimalType& type, const Place& place) {
  if (x.digits > type.precision) {
    if (const auto bad = place.first(~minus(magnitude(x), unit(x, x.scale - type.precision)).is_negative())) {
      throw Error(ErrorKind::value,
                  fmt::format(R"({} has a number that {} cannot hold; convert with values_astype(x, "float64") first)",
                              place.describe(*bad), type.name()));
    }
  }
  std::vector<Buffer> words;
  for (int k = 0; 64 * k < type.bits; ++k) words.push_back(x.word(k));
  const Length& length = x.limbs[0].length();
  const ListsPtr lists = Lists::regular(words[0].device(), type.bits / 8, length);
  const Buffer word = gather(join(words), (lists->ranks() >> 3) * length + lists->parents());
  return make_decimals(type, convert(word >> (lists->ranks() & 7) * 8, SERRATE_UINT8), length);
}

// Few programs read 256 bits, so a result stays within 128 unless its operands or its scale need more.
Content result_of(const Number& x, const DecimalType& operands, const Place& place) {
  const bool is_narrow = operands.bits <= 128 && x.scale <= std::min(operands.scale, kDigitsIn128Bits);
  const int digits = std::min(x.digits, is_narrow ? kDigitsIn128Bits : kMostDecimalDigits);
  return stored(x, DecimalType::fitting(digits, x.scale, operands.bits), place);
}

// Two floats of 26 bits that add up to x, so that their products are exact.
std::pair<Buffer, Buffer> halves(const Buffer& x) {
  const Buffer scaled = x * (0x1p27 + 1);
  const Buffer high = scaled - (scaled - x);
  return {high, x - high};
}

// The integer and the power of ten are each the sum of two floats, and the quotient is corrected by its remainder.
Buffer nearest_float(const Number& given) {
  constexpr int kExactDigits = 15;
  constexpr int kExactScale = 22;
  const Number x = rescaled(given, 0);
  double power = 1;
  double power_rest = 0;
  for (int k = 0; k < x.scale; ++k) {
    power_rest = power_rest * 10 + std::fma(power, 10, -(power * 10));
    power *= 10;
  }
  if (x.digits <= kExactDigits && x.scale <= kExactScale) return convert(x.word(0), SERRATE_FLOAT64) / power;
  Buffer high = convert(x.limbs.back(), SERRATE_FLOAT64);
  Buffer low = filled_like(high, 0.0);
  for (auto limb = x.limbs.rbegin() + 1; limb != x.limbs.rend(); ++limb) {
    const Buffer shifted = high * (kLimbMask + 1.0);
    const Buffer term = convert(*limb, SERRATE_FLOAT64);
    high = shifted + term;
    low = low * (kLimbMask + 1.0) + (term - (high - shifted));
  }
  const Buffer quotient = high / power;
  const Buffer product = quotient * power;
  const auto [a, b] = halves(quotient);
  const auto [c, d] = halves(filled_like(high, power));
  const Buffer product_rest = a * c - product + a * d + b * c + b * d;
  return quotient + (high - product - product_rest + low - quotient * power_rest) / power;
}

}  // namespace

std::optional<DecimalType> exact_type(const Content& content) {
  const Primitive* numbers = content.primitive();
  if (numbers == nullptr) return decimal_type(content);
  if (!numbers->dtype.is_integer() && !numbers->dtype.is_bool()) return std::nullopt;
  const int bytes = numbers->dtype.bytes();
  return DecimalType::fitting(bytes == 8 ? (numbers->dtype.is_unsigned() ? 20 : 19) : (5 * bytes + 1) / 2, 0, 32);
}

DecimalType common_decimal(const DecimalType& a, const DecimalType& b) {
  const int scale = std::max(a.scale, b.scale);
  const int whole_digits = std::max(a.precision - a.scale, b.precision - b.scale);
  return a == b ? a : DecimalType::fitting(whole_digits + scale, scale, std::max(a.bits, b.bits));
}

Content literal_as_decimal(const Value& literal, Device& device) {
  const auto* real = literal.get_if<double>();
  const bool is_integer = literal.get_if<int64_t>() != nullptr || literal.get_if<std::uint64_t>() != nullptr;
  if (!is_integer && (real == nullptr || !std::isfinite(*real))) return {};
  const Content parsed = parse_decimals({is_integer ? to_json(literal) : fmt::format("{}", *real)}, device);
  const DecimalType type = decimal_type(parsed).value_or(DecimalType{});
  return convert_decimals(parsed, DecimalType::fitting(type.precision, type.scale, 32), {.depth = 0});
}

Content convert_decimals(const Content& content, const DecimalType& type, const Place& place) {
  if (decimal_type(content) == type) return content;
  return stored(rescaled(rounded(number_of(content), type.scale, "rint"), type.scale), type, place);
}

Primitive decimals_as(const Content& decimals, const Dtype& dtype) {
  const Number x = number_of(decimals);
  if (!dtype.is_integer() && !dtype.is_time()) return convert(Primitive{SERRATE_FLOAT64, nearest_float(x)}, dtype);
  return convert(Primitive{SERRATE_INT64, rescaled(rounded(x, 0, "trunc"), 0).word(0)}, dtype);
}

Content with_floats_for_decimals(const Content& content) {
  return rewrite(content, [](const Content& node) {
    return decimal_type(node) ? make_primitive(decimals_as(node, SERRATE_FLOAT64)) : Content();
  });
}

std::vector<Buffer> decimal_keys(const Content& decimals) {
  const Number x = number_of(decimals);
  std::vector<Buffer> keys;
  for (int k = x.digits <= kDigitsInWord ? 0 : x.digits <= kDigitsIn128Bits ? 1 : 3; k >= 0; --k) {
    keys.push_back(keys.empty() ? x.word(k) : x.word(k) ^ INT64_MIN);
  }
  return keys;
}

Content decimal_ufunc(const Call& call, std::string_view name, const Content& a, const Content& b, const Place& place) {
  // Floats would give 0.3 % 0.1 as 0.1.
  if (name == "remainder" || name == "fmod" || name == "floor_divide") {
    call.fail(ErrorKind::type, "it does not apply to " + type_of(decimal_type(a) ? a : b));
  }
  const auto first = exact_type(a);
  const auto second = exact_type(b);
  if (!first || !second) return {};
  const Number x = number_of(a);
  const Number y = number_of(b);
  const auto result = [&](const Number& number) {
    if (number.scale > kMostDecimalDigits || number.scale < -kMostDecimalDigits) {
      call.fail(ErrorKind::type, fmt::format("no decimal has the scale of {} times {}", first->name(), second->name()));
    }
    return result_of(number, {std::max(first->bits, second->bits), 0, std::max(x.scale, y.scale)}, place);
  };
  if (name == "add") return result(plus(x, y));
  if (name == "subtract") return result(minus(x, y));
  if (name == "multiply" || name == "square") return result(times(x, y));
  if (name == "positive") return a;
  if (name == "negative") return result(negated(x));
  if (name == "abs") return result(magnitude(x));
  if (name == "floor" || name == "ceil" || name == "trunc" || name == "rint") return result(rounded(x, 0, name));
  if (name == "minimum" || name == "fmin") return result(chosen(minus(x, y).is_negative(), x, y));
  if (name == "maximum" || name == "fmax") return result(chosen(minus(x, y).is_negative(), y, x));
  const Ufunc& ufunc = find_ufunc(name);
  if (ufunc.domain != Domain::comparison) return {};
  const Buffer sign = minus(x, y).sign();
  return make_numbers(ufunc.function(sign, filled_like(sign, 0.0)));
}

Content round_decimals(const Content& decimals, int64_t digits) {
  const DecimalType type = decimal_type(decimals).value_or(DecimalType{});
  if (digits >= type.scale) return decimals;
  // Anything further to the left gives zero too.
  const auto scale = static_cast<int>(std::max<int64_t>(digits, type.scale - type.precision - 1));
  const Number x = rescaled(rounded(number_of(decimals), scale, "rint"), std::min(type.scale, 0));
  return stored(x, DecimalType::fitting(x.digits, x.scale, type.bits), {.depth = 0});
}

Content sum_decimals(const Content& decimals, const std::function<Buffer(const Buffer&)>& add_up) {
  const Number x = number_of(decimals);
  const Number sum =
      carried(x.limbs.size(), x.digits + kDigitsOfCount, x.scale, [&](std::size_t k) { return add_up(x.limbs[k]); });
  const int bits = std::max(decimal_type(decimals).value_or(DecimalType{}).bits, 128);
  return stored(sum, DecimalType::fitting(bits == 128 ? kDigitsIn128Bits : kMostDecimalDigits, x.scale, bits),
                {.depth = 0});
}

}  // namespace serrate
