// Strings as numbers and times. Integers are read by kernels. Rounding a decimal fraction exactly takes arithmetic of
// any width, so floats are read on the host, and so are dates.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <clocale>
#include <complex>
#include <serrate/types.hpp>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "layout/logical/decimal.hpp"
#include "layout/take.hpp"
#include "ops/table/operation.hpp"
#include "ops/traverse.hpp"
#include "runtime/device/device.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;
__extension__ using Wide = __int128;

struct Parsed {
  Primitive numbers;
  /// Which strings spell no value of the dtype.
  Buffer bad;
};

Parsed parse_integers(const List& strings, const Dtype& dtype) {
  // A number is summed in two halves of ten digits, neither of which can overflow.
  constexpr int64_t kDigits = 10, kHalf = 10'000'000'000;
  const Lists& lists = *strings.lists;
  const auto over = [&lists](serrate_reducer reducer, const Buffer& values, const Buffer& present) {
    return reduce(reducer, values, lists.kernel_offsets(), present);
  };
  const Buffer bytes = convert(strings.content.primitive()->data, SERRATE_INT64), ranks = lists.ranks();
  const Buffer ones = filled_like(ranks, 1.0), digit = bytes - '0';
  const Buffer is_digit = (digit >= 0) & (digit <= 9);
  const Buffer is_ink = differs(bytes, ' ') & ((bytes < '\t') | (bytes > '\r'));
  const Buffer first = over(SERRATE_REDUCE_MIN, ranks, is_ink), last = over(SERRATE_REDUCE_MAX, ranks, is_ink);
  const Buffer digits = over(SERRATE_REDUCE_SUM, ones, is_digit);
  const auto at = [&](int64_t rank) { return gather(bytes, lists.starts() + first + rank); };
  const Buffer is_negative = equal(at(0), '-'), width = last - first + 1;
  const Buffer is_integer = (digits > 0) & equal(width, digits + choose(is_negative | equal(at(0), '+'), 1, 0));

  std::vector<int64_t> powers{1};
  while (std::ssize(powers) < kDigits) powers.push_back(10 * powers.back());
  const Buffer place = lists.spread(last) - ranks;
  const Buffer table = upload_literal(lists.device(), host_items(std::move(powers), SERRATE_INT64));
  const Buffer term = choose(place < 2 * kDigits, digit * gather(table, place % kDigits), lesser(digit, 1) * kHalf);
  const Buffer low = over(SERRATE_REDUCE_SUM, term, is_digit & (place < kDigits));
  const Buffer high = over(SERRATE_REDUCE_MAX, term, is_digit & (place >= 2 * kDigits));
  const Buffer middle = over(SERRATE_REDUCE_SUM, term, is_digit & (place >= kDigits) & (place < 2 * kDigits));
  const auto exceeds = [&](std::uint64_t most) {
    const auto upper = static_cast<int64_t>(most / kHalf), lower = static_cast<int64_t>(most % kHalf);
    return (high > 0) | (middle > upper) | (equal(middle, upper) & (low > lower));
  };
  const bool is_unsigned = !dtype.is_time() && dtype.is_unsigned();
  const std::uint64_t most = UINT64_MAX >> (64 - 8 * dtype.bytes() + (is_unsigned ? 0 : 1));
  const std::uint64_t least = is_unsigned ? 0 : most + (dtype.is_time() ? 0 : 1);
  const Buffer bad = ~is_integer | (is_negative & exceeds(least)) | (~is_negative & exceeds(most));
  const Buffer magnitude = middle * kHalf + low, value = select(is_negative, -magnitude, magnitude);
  if (!dtype.is_time()) return {{dtype, convert(value, dtype.storage)}, bad};

  const auto has = [&](int64_t rank, char letter) { return equal(at(rank) | ' ', letter); };
  const Buffer is_nat = equal(lists.counts(), 0) | (equal(width, 3) & has(0, 'n') & has(1, 'a') & has(2, 't'));
  return {{dtype, choose(is_nat, kNotATime, value)}, bad & ~is_nat};
}

// These functions remove what they read from the front of the text.

bool skip(std::string_view& text, std::string_view any_of) {
  const bool found = !text.empty() && any_of.find(text[0]) != std::string_view::npos;
  if (found) text.remove_prefix(1);
  return found;
}

std::optional<double> read_real(std::string_view& text) {
  const double sign = text.starts_with('-') ? -1 : 1;
  if (skip(text, "+-") && text.starts_with('-')) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc::result_out_of_range) {
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    value = strtod_l(std::string(text.data(), end).c_str(), nullptr, plain);
  }
  text.remove_prefix(end - text.data());
  return std::copysign(value, sign);
}

// "1.5", "2j", "1.5+2j" or "(1.5+2j)".
std::optional<std::complex<double>> read_complex(std::string_view& text) {
  if (text.ends_with(')') && skip(text, "(")) text.remove_suffix(1);
  const auto first = read_real(text);
  if (!first || text.empty()) return first;
  if (skip(text, "jJ")) return std::complex(0.0, *first);
  const auto second = text.starts_with('+') || text.starts_with('-') ? read_real(text) : std::nullopt;
  return second && skip(text, "jJ") ? std::optional(std::complex(*first, *second)) : std::nullopt;
}

// Gives -1 unless there are that many digits.
int read_digits(std::string_view& text, int count) {
  int value = 0;
  for (int k = 0; k < count; ++k) {
    if (text.empty() || text[0] < '0' || text[0] > '9') return -1;
    value = 10 * value + (text[0] - '0');
    text.remove_prefix(1);
  }
  return value;
}

Wide floor_divide(Wide a, Wide b) { return a / b - (a % b < 0 ? 1 : 0); }

// "2024-02-29T13:05:59.25", or any start of it down to the year. What is finer than the unit is dropped, as in NumPy.
std::optional<int64_t> read_date(std::string_view& text, const std::string& unit) {
  if (text.empty() || text == "NaT" || text == "nat" || text == "NAT") {
    text = {};
    return kNotATime;
  }
  const auto part = [&text](std::string_view before, int absent) {
    return skip(text, before) ? read_digits(text, 2) : absent;
  };
  const int year = read_digits(text, 4), month = part("-", 1);
  const bool has_day = text.starts_with('-');
  const int day = part("-", 1);
  const std::size_t clock = text.size();
  if (clock > 0 && (!has_day || text[0] == ':')) return std::nullopt;
  const int hour = part("T ", 0), minute = part(":", 0), second = part(":", 0);
  const auto date = std::chrono::year(year) / month / day;
  if (std::min({year, month, day, hour, minute, second}) < 0 || !date.ok() || hour > 23 || minute > 59 || second > 59) {
    return std::nullopt;
  }
  constexpr int64_t kAttoseconds = 1'000'000'000'000'000'000;
  const int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
  Wide moment = Wide{((days * 24 + hour) * 60 + minute) * 60 + second} * kAttoseconds;
  if (clock - text.size() == std::size("Thh:mm:ss") - 1 && skip(text, ".")) {
    int digit = 0;
    for (int64_t scale = kAttoseconds / 10; (digit = read_digits(text, 1)) >= 0; scale /= 10) moment += digit * scale;
  }
  const auto [count, name] = split_unit(unit);
  Wide ticks = name == "Y" ? year - 1970 : (year - 1970) * 12 + month - 1;
  if (name != "Y" && name != "M") {
    const auto seconds = units_in(name, "s");
    ticks = floor_divide(moment, seconds ? Wide{*seconds} * kAttoseconds : units_in(name, "as").value_or(1));
  }
  ticks = floor_divide(ticks, count);
  return ticks > INT64_MIN && ticks <= INT64_MAX ? std::optional(static_cast<int64_t>(ticks)) : std::nullopt;
}

Parsed parse_on_host(const List& strings, const Dtype& dtype) {
  constexpr int64_t kStringsBetweenChecks = 1 << 16;
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  const std::vector<HostItems> host = read(std::vector{strings.lists->offsets(), strings.content.primitive()->data});
  const auto* offsets = host[0].as<int64_t>();
  const int64_t count = host[0].length - 1;
  std::vector<int64_t> ticks;
  std::vector<double> real, imaginary;
  std::vector<std::uint8_t> bad(count);
  for (int64_t i = 0; i < count; ++i) {
    if (i % kStringsBetweenChecks == 0) check_cancelled();
    std::string_view text(host[1].as<char>() + offsets[i], offsets[i + 1] - offsets[i]);
    text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
    text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    const auto checked = [&](const auto& value) {
      bad[i] = !value || !text.empty();
      return value.value_or(0);
    };
    if (dtype.is_time()) {
      ticks.push_back(checked(read_date(text, dtype.unit)));
    } else if (dtype.is_complex()) {
      const std::complex<double> number = checked(read_complex(text));
      real.push_back(number.real());
      imaginary.push_back(number.imag());
    } else {
      real.push_back(checked(read_real(text)));
    }
  }
  const auto column = [&](auto& items, serrate_dtype stored) {
    return upload(strings.lists->device(), host_items(std::move(items), stored));
  };
  const auto floats = [&](std::vector<double>& items) {
    return convert(column(items, SERRATE_FLOAT64), dtype.storage);
  };
  return {{dtype, dtype.is_time() ? column(ticks, SERRATE_INT64) : floats(real),
           dtype.is_complex() ? floats(imaginary) : Buffer()},
          column(bad, SERRATE_BOOL)};
}

Content parse(const Call& call, const Content& content, const Dtype& dtype, const Place& place) {
  if (dtype.is_bool()) return make_numbers(content.list()->lists->counts() > 0);
  const bool is_integer = dtype.is_integer() || dtype.family == Dtype::Family::timedelta;
  if (!is_integer && !call.device().is_host()) {
    call.fail(ErrorKind::value, fmt::format("reading {} needs the host, but the array is on backend {}; move it with "
                                            "to_backend",
                                            dtype.name(), quote(call.device().name())));
  }
  const List strings = packed(*content.list());
  const Parsed parsed = is_integer ? parse_integers(strings, dtype) : parse_on_host(strings, dtype);
  if (const auto bad = place.first(parsed.bad)) {
    constexpr int64_t kMostShown = 60;
    const int64_t count = item(strings.lists->counts(), *bad).get();
    const HostItems text = read(
        slice(strings.content.primitive()->data, item(strings.lists->starts(), *bad), std::min(count, kMostShown)));
    call.fail(ErrorKind::value, fmt::format("{} is {}{}, which is not a value of {}", place.describe(*bad),
                                            quote(std::string_view(text.as<char>(), text.length)),
                                            count > kMostShown ? "..." : "", dtype.name()));
  }
  return make_primitive(parsed.numbers);
}

}  // namespace

Array strings_astype(const Array& x, const std::string& to) {
  const Call call("strings_astype", x);
  const Dtype dtype = Dtype::named(to);
  if (dtype.family == Dtype::Family::datetime && dtype.unit.empty()) {
    call.fail(ErrorKind::type, "datetime64 needs a unit, as in datetime64[s]");
  }
  ChildFunction each = [&](const Content& content, const Place& place) {
    if (decimal_type(content)) return content;
    return content.is_string() ? parse(call, content, dtype, place) : map_children(content, place, each);
  };
  return call.result(each(call[0], {}));
}

namespace {

const Declare kOperations{
    "Types and parameters",
    {{.name = "strings_astype",
      .parameters = {{"array", kRows}, {"to", kDtype}},
      .returns = kLikeItsRecords,
      .summary = "Reads every string as a number or a time. Floats and dates need a host backend.",
      .example = {"sr.strings_astype([['12', ' -3'], []], 'int32')", "[[12, -3], []]"},
      .rows = kEachRow,
      .call = calls(strings_astype)}}};

}  // namespace
}  // namespace serrate
