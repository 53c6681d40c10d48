#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cctype>
#include <numeric>

namespace serrate {
namespace {

constexpr std::size_t kMostNamesListed = 30;

struct Character {
  char32_t code = 0;
  std::size_t bytes = 0;  // 0 for invalid UTF-8.
};

Character decode(std::string_view text) {
  namespace utf = boost::locale::utf;
  auto end = text.begin();
  const char32_t code = utf::utf_traits<char>::decode(end, text.end());
  return utf::is_valid_codepoint(code) ? Character{code, static_cast<std::size_t>(end - text.begin())} : Character{};
}

bool is_plain(char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; }

void escape(std::string& result, std::string_view text, bool json) {
  while (!text.empty()) {
    if (const auto plain = std::ranges::find_if_not(text, is_plain) - text.begin(); plain > 0) {
      result += text.substr(0, plain);
      text.remove_prefix(plain);
      continue;
    }
    const auto [code, bytes] = decode(text);
    if (bytes == 0) {
      result += json ? "\\ufffd" : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (code == '\n' || code == '\t' || code == '\r') {
      result += code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r";
    } else if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {
      result += fmt::format("\\u{:04x}", static_cast<unsigned>(code));
    } else {
      if (json && (code == '"' || code == '\\')) result += '\\';
      result += text.substr(0, bytes);
    }
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
}

// Edits needed, ignoring case and counting a swap of neighbours as one.
std::size_t distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  escape(result, text, false);
  return result;
}

std::string printable_lines(std::string_view text) {
  std::string lines;
  for (std::size_t start = 0, stop = 0; start < text.size(); start = stop + 1) {
    stop = std::min(text.find('\n', start), text.size());
    lines += (start == 0 ? "" : "\n") + printable(text.substr(start, stop - start));
  }
  return lines;
}

std::string quote(std::string_view text) {
  std::string result;
  append_quoted(result, text);
  return result;
}

void append_quoted(std::string& result, std::string_view text) {
  result += '"';
  escape(result, text, true);
  result += '"';
}

std::string suggestion(std::string_view name, const std::vector<std::string>& names) {
  std::size_t least = std::min<std::size_t>((name.size() + 1) / 3, 3) + 1;
  std::string result;
  for (const std::string& other : names) {
    if (other.size() >= name.size() + least || name.size() >= other.size() + least) continue;
    if (const std::size_t edits = distance(name, other); edits < least) {
      least = edits;
      result = fmt::format("; did you mean {}?", quote(other));
    }
  }
  return result;
}

std::string not_among(std::string_view name, const std::vector<std::string>& names) {
  std::string listed;
  for (std::size_t k = 0; k < std::min(names.size(), kMostNamesListed); ++k) {
    listed += (k == 0 ? "" : ", ") + printable(names[k]);
  }
  if (names.size() > kMostNamesListed) listed += fmt::format(" and {} more", names.size() - kMostNamesListed);
  return fmt::format("{} in {{{}}}{}", quote(name), listed, suggestion(name, names));
}

std::string counted(long long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string byte_size(double bytes) {
  if (bytes < 1000) return fmt::format("{:.0f} B", bytes);
  const char* prefix = "kMGTPE";
  for (bytes /= 1000; bytes >= 1000 && prefix[1] != '\0'; bytes /= 1000) ++prefix;
  return fmt::format("{:.1f} {}B", bytes, *prefix);
}

}  // namespace serrate
