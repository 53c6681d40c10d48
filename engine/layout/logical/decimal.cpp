#include "layout/logical/decimal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <serrate/error.hpp>

#include "base/text.hpp"

namespace serrate {
namespace {

// Least significant first.
using Words = std::vector<std::uint32_t>;

constexpr std::pair<int, int> kDigitsByBits[] = {{32, 9}, {64, 18}, {128, kDigitsIn128Bits}, {256, kMostDecimalDigits}};

void multiply_add(Words& words, std::uint32_t factor, std::uint64_t carry) {
  for (std::uint32_t& word : words) {
    carry += std::uint64_t{word} * factor;
    word = static_cast<std::uint32_t>(carry);
    carry >>= 32;
  }
}

void negate(Words& words) {
  for (std::uint32_t& word : words) word = ~word;
  multiply_add(words, 1, 1);
}

struct Spelling {
  bool is_negative;
  /// With no leading zeros.
  std::string digits;
  std::int64_t scale = 0;
};

Spelling spelling_of(const std::string& text) {
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  const std::size_t end = std::min(text.find_first_of("eE"), text.size());
  Spelling spelling{sign != 0, text.substr(sign, end - sign)};
  std::string& digits = spelling.digits;
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    spelling.scale = std::ssize(digits.erase(point, 1)) - static_cast<std::int64_t>(point);
  }
  bool is_number = !digits.empty() && digits.find_first_not_of("0123456789") == std::string::npos;
  if (int exponent = 0; end < text.size()) {
    const char* last = text.data() + text.size();
    const auto read = std::from_chars(&text[end + (text[end + 1] == '+' ? 2 : 1)], last, exponent);
    is_number &= read.ec == std::errc() && read.ptr == last;
    spelling.scale -= exponent;
  }
  if (!is_number) throw Error(ErrorKind::value, "a decimal must be a finite number, not " + quote(text));
  digits.erase(0, digits.find_first_not_of('0'));
  return spelling;
}

}  // namespace

DecimalType DecimalType::fitting(int precision, int scale, int least_bits) {
  // Parquet counts the zeros that follow the point too.
  precision = std::max({precision, scale, 1});
  for (const auto& [bits, digits] : kDigitsByBits) {
    if (bits >= least_bits && digits >= precision) return {bits, precision, scale};
  }
  return {256, kMostDecimalDigits, scale};
}

std::optional<DecimalType> DecimalType::named(const std::string& name) {
  DecimalType type{};
  const char* last = name.data() + name.size();
  const char* next = name.data();
  for (int* number : {&type.bits, &type.precision, &type.scale}) {
    next = std::find_if(next, last, [](char c) { return c == '-' || (c >= '0' && c <= '9'); });
    next = std::from_chars(next, last, *number).ptr;
  }
  const auto fits = [&type](const auto& entry) { return entry.first == type.bits && type.precision <= entry.second; };
  const bool is_valid = std::ranges::any_of(kDigitsByBits, fits) && type.precision > 0 &&
                        type.scale >= -kMostDecimalDigits && type.scale <= kMostDecimalDigits;
  return is_valid && type.name() == name ? std::optional(type) : std::nullopt;
}

std::string DecimalType::name() const { return fmt::format("decimal{}({}, {})", bits, precision, scale); }

std::optional<DecimalType> decimal_type(const Content& content) {
  if (!content.is_string() || content.parameters().json("__list__").empty()) return std::nullopt;
  const auto type = DecimalType::named(content.parameters().text("__list__"));
  return type && content.list()->lists->size() == type->bits / 8 ? type : std::nullopt;
}

bool holds_decimals(const Content& content) {
  return decimal_type(content) || std::ranges::any_of(content.children(), holds_decimals);
}

Content make_decimals(const DecimalType& type, const Buffer& bytes, const Length& length) {
  const Content strings = make_string(Lists::regular(bytes.device(), type.bits / 8, length), bytes, false);
  return strings.with_parameters(strings.parameters().updated({"__list__", type.name()}));
}

Content parse_decimals(const std::vector<std::string>& texts, Device& device,
                       Buffer (*send)(Device&, const HostItems&)) {
  std::vector<Spelling> spellings;
  std::int64_t whole_digits = 0;
  std::int64_t scale = 0;
  for (const std::string& text : texts) {
    const Spelling& spelling = spellings.emplace_back(spelling_of(text));
    whole_digits = std::max(whole_digits, std::ssize(spelling.digits) - spelling.scale);
    scale = std::max(scale, spelling.scale);
    if (whole_digits + scale > kMostDecimalDigits) {
      throw Error(ErrorKind::value,
                  fmt::format("with {}, the decimals need more than {} digits", printable(text), kMostDecimalDigits));
    }
  }
  const auto type = DecimalType::fitting(static_cast<int>(whole_digits + scale), static_cast<int>(scale), 128);
  Words all;
  for (Spelling& spelling : spellings) {
    Words words(type.bits / 32);
    for (const char digit : spelling.digits.append(scale - spelling.scale, '0')) multiply_add(words, 10, digit - '0');
    if (spelling.is_negative) negate(words);
    all.insert(all.end(), words.begin(), words.end());
  }
  HostItems bytes = host_items(std::move(all), SERRATE_UINT8);
  bytes.length *= sizeof(std::uint32_t);
  return make_decimals(type, send(device, bytes), std::ssize(texts));
}

std::string decimal_text(std::string_view bytes, int scale) {
  constexpr std::uint64_t kNineDigits = 1'000'000'000;
  Words words(bytes.size() / sizeof(std::uint32_t));
  std::memcpy(words.data(), bytes.data(), bytes.size());
  const bool is_negative = words.back() >> 31 != 0;
  if (is_negative) negate(words);
  std::string digits;
  while (std::ranges::any_of(words, std::identity())) {
    std::uint64_t rest = 0;
    for (auto word = words.rbegin(); word != words.rend(); ++word) {
      rest = rest << 32 | *word;
      *word = static_cast<std::uint32_t>(rest / kNineDigits);
      rest %= kNineDigits;
    }
    digits.insert(0, fmt::format("{:09}", rest));
  }
  digits.erase(0, digits.find_first_not_of('0'));
  digits = fmt::format("{:0>{}}", digits, std::max(scale, 0) + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  if (scale < 0) digits += fmt::format("E+{}", -scale);
  return is_negative ? "-" + digits : digits;
}

}  // namespace serrate
