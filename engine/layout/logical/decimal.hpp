// Decimals are bytestrings of one size, each an integer in Arrow's layout: two's complement, least significant byte
// first. So they move like any string, and no operation takes the integer for the value. The parameter __list__ holds
// the type's name. ops/types/decimal.hpp computes with them.
#pragma once

#include <string_view>

#include "layout/content.hpp"
#include "runtime/graph/generator.hpp"

namespace serrate {

struct DecimalType {
  /// 32, 64, 128 or 256.
  int bits;
  /// How many digits there are, and how many of them follow the point.
  int precision;
  int scale;

  /// The type with the fewest bits, from `least_bits` up, that has these digits, or else with 256.
  static DecimalType fitting(int precision, int scale, int least_bits);
  /// The reverse of name(). Nothing for any other text.
  static std::optional<DecimalType> named(const std::string& name);
  /// Such as "decimal128(10, 2)".
  std::string name() const;

  bool operator==(const DecimalType&) const = default;
};

/// The most that 128 and 256 bits hold.
inline constexpr int kDigitsIn128Bits = 38;
inline constexpr int kMostDecimalDigits = 76;

/// Nothing unless the node's items are decimals.
std::optional<DecimalType> decimal_type(const Content& content);
/// At any depth.
bool holds_decimals(const Content& content);

Content make_decimals(const DecimalType& type, const Buffer& bytes, const Length& length);

/// Numbers such as "-1.25" or "3E+2", in the least precision and scale that hold them all.
Content parse_decimals(const std::vector<std::string>& texts, Device& device,
                       Buffer (*send)(Device&, const HostItems&) = upload_literal);

/// One item with all its digits, as JSON and Python's Decimal read it.
std::string decimal_text(std::string_view bytes, int scale);

}  // namespace serrate
