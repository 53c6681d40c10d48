#include "layout/value_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "layout/dtype.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Floored, so that times before 1970 have a positive rest.
std::pair<int64_t, int64_t> divide(int64_t value, int64_t by) {
  const int64_t rest = value % by;
  return {value / by - (rest < 0 ? 1 : 0), rest < 0 ? rest + by : rest};
}

std::string date_text(int64_t days) {
  // The calendar repeats every 400 years, which brings any day into the range of std::chrono.
  const auto [cycles, day] = divide(days, 146097);
  const std::chrono::year_month_day date{std::chrono::sys_days{std::chrono::days{day}}};
  return fmt::format("{:04}-{:02}-{:02}", int{date.year()} + 400 * cycles, unsigned{date.month()},
                     unsigned{date.day()});
}

std::string datetime_text(int64_t ticks, const std::string& unit) {
  if (unit == "Y" || unit == "M") {
    const auto [years, month] = divide(ticks, unit == "M" ? 12 : 1);
    return fmt::format("{:04}", years + 1970) + (unit == "M" ? fmt::format("-{:02}", month + 1) : "");
  }
  if (unit == "D") return date_text(ticks);
  std::string tail;
  if (const int64_t per_second = units_in("s", unit).value_or(1); per_second > 1) {
    const auto [seconds, fraction] = divide(ticks, per_second);
    tail = fmt::format(".{:0{}}", fraction, std::to_string(per_second).size() - 1);
    ticks = seconds;
  }
  for (int part = unit == "h" ? 0 : unit == "m" ? 1 : 2; part >= 0; --part) {
    const auto [larger, rest] = divide(ticks, part == 0 ? 24 : 60);
    tail.insert(0, fmt::format("{}{:02}", part == 0 ? 'T' : ':', rest));
    ticks = larger;
  }
  return date_text(ticks) + tail;
}

// With leading zeros. Each step halves the groups of digits, which lie side by side in one word.
void write_eight_digits(char* out, std::uint64_t number) {
  const std::uint64_t fours = number / 10'000 | number % 10'000 << 32;
  const std::uint64_t hundreds = fours * 10486 >> 20 & 0x7F0000007F;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const std::uint64_t tens = twos * 103 >> 10 & 0xF000F000F000F;
  const std::uint64_t digits = (tens | (twos - 10 * tens) << 8) + 0x3030303030303030;
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(out, &digits, sizeof digits);
}

void write_float(double value, std::string& text) {
  text += std::isfinite(value) ? float_text(value) : '"' + float_text(value) + '"';
}

template <class Items, class Write>
void write_each(const Items& items, const char* brackets, std::string& text, const Write& write) {
  text += brackets[0];
  for (std::size_t k = 0; k < items.size(); ++k) {
    if (k != 0) text += ", ";
    write(items[k]);
  }
  text += brackets[1];
}

}  // namespace

void write_json(const Value& value, std::string& text) {
  check_cancelled();
  const auto write_item = [&text](const Value& item) { write_json(item, text); };
  if (value.is_none()) {
    text += "null";
  } else if (const auto* flag = value.get_if<bool>()) {
    text += *flag ? "true" : "false";
  } else if (const auto* integer = value.get_if<int64_t>()) {
    text += std::to_string(*integer);
  } else if (const auto* large = value.get_if<std::uint64_t>()) {
    text += std::to_string(*large);
  } else if (const auto* real = value.get_if<double>()) {
    write_float(*real, text);
  } else if (const auto* number = value.get_if<std::complex<double>>()) {
    write_json(Value::Record{{"real", number->real()}, {"imag", number->imag()}}, text);
  } else if (value.is_decimal()) {
    text += value.get<std::string>();
  } else if (const auto* string = value.get_if<std::string>()) {
    append_quoted(text, *string);
  } else if (const auto* bytes = value.get_if<Value::Bytes>()) {
    write_each(bytes->data, "[]", text, [&text](unsigned char byte) {
      check_cancelled();
      text += std::to_string(byte);
    });
  } else if (const auto* time = value.get_if<Value::Time>()) {
    const bool is_count = time->dtype.starts_with("timedelta") && time->ticks != kNotATime;
    text += is_count ? std::to_string(time->ticks) : quote(time_text(*time));
  } else if (const auto* list = value.get_if<Value::List>()) {
    write_each(*list, "[]", text, write_item);
  } else if (const auto* tuple = value.get_if<Value::Tuple>()) {
    write_each(tuple->items, "[]", text, write_item);
  } else {
    write_each(value.get<Value::Record>(), "{}", text, [&text](const auto& field) {
      text += quote(field.first) + ": ";
      write_json(field.second, text);
    });
  }
}

void append_float(std::string& text, double value) {
  const double size = std::abs(value);
  if (size == 0) return void(text += std::signbit(value) ? "-0.0" : "0.0");
  if (size < 1e-4 || size >= 1e16) return void(text += fmt::format("{}", value));
  // fmt takes longer to lay the digits out than to find them.
  const auto [significand, exponent] = fmt::detail::dragonbox::to_decimal(size);
  // The digits end in the middle, with zeros on both sides. Moves of a fixed size need no branch.
  std::array<char, 96> padded;
  padded.fill('0');
  char* end = padded.data() + padded.size() / 2;
  write_eight_digits(end - 8, significand % 100'000'000);
  write_eight_digits(end - 16, significand / 100'000'000 % 100'000'000);
  end[-17] = static_cast<char>('0' + significand / 10'000'000'000'000'000);
  char* point = end + exponent;
  char* first = std::min(end - fmt::detail::count_digits(significand), point - 1);
  std::array<char, 24> fraction;
  std::copy_n(point, fraction.size(), fraction.data());
  std::ranges::copy(fraction, point + 1);
  *point = '.';
  first[-1] = '-';
  first -= value < 0 ? 1 : 0;
  text.append(first, std::max(end, point + 1) + 1 - first);
}

std::string float_text(double value) {
  if (std::isnan(value)) return "nan";
  std::string text;
  append_float(text, value);
  return text;
}

std::string time_text(const Value::Time& time) {
  if (time.ticks == kNotATime) return "NaT";
  const Dtype dtype = Dtype::named(time.dtype);
  auto [count, unit] = split_unit(dtype.unit);
  int64_t ticks = 0;
  const bool is_date = dtype.family == Dtype::Family::datetime && !unit.empty();
  if (!is_date || __builtin_mul_overflow(time.ticks, count, &ticks) ||
      (unit == "W" && __builtin_mul_overflow(ticks, 7, &ticks)) || (unit == "Y" && ticks > INT64_MAX - 1970)) {
    return fmt::format("{} [{}]", time.ticks, dtype.unit);
  }
  return datetime_text(ticks, unit == "W" ? "D" : unit);
}

std::string to_json(const Value& value) {
  std::string text;
  write_json(value, text);
  return text;
}

}  // namespace serrate
