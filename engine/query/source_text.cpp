#include "query/source_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/locale/utf.hpp>

namespace serrate::query {
namespace {

/// Characters shown on each side of the caret: an ordinary line stays whole, and a generated one stays readable.
constexpr std::size_t context_width = 100;

/// Control characters, and those that break or reorder a line.
bool needs_escape(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x200B && code <= 0x200F) ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069) || code == 0xFEFF;
}

std::string printable(std::string_view text) {
  std::string result;
  for (Position position = 0; position < text.size();) {
    const auto [code, size, valid] = character_at(text, position);
    if (code == '\t') {
      result += ' ';
    } else if (valid && !needs_escape(code)) {
      result += text.substr(position, size);
    } else if (code < 0x100) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned>(code));
    } else {
      result += fmt::format("\\u{:04x}", static_cast<unsigned>(code));
    }
    position += size;
  }
  return result;
}

std::size_t count_characters(std::string_view text) {
  std::size_t count = 0;
  for (Position position = 0; position < text.size(); position += character_at(text, position).size) ++count;
  return count;
}

/// The size in bytes of the first `count` characters, or of all if there are fewer.
std::size_t size_of_first(std::string_view text, std::size_t count) {
  Position position = 0;
  for (; position < text.size() && count > 0; --count) position += character_at(text, position).size;
  return position;
}

}  // namespace

Character character_at(std::string_view text, Position position) {
  namespace utf = boost::locale::utf;
  auto end = text.begin() + position;
  const char32_t code = utf::utf_traits<char>::decode(end, text.end());
  if (!utf::is_valid_codepoint(code)) return {.code = static_cast<unsigned char>(text[position]), .valid = false};
  return {.code = code, .size = end - text.begin() - position};
}

SourceLines::SourceLines(std::string_view text, std::string_view name)
    : text_(text), name_(name), starts_(1, text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0) {
  for (Position at = 0; at < text.size(); ++at) {
    if (text[at] == '\n' || (text[at] == '\r' && text.substr(at + 1, 1) != "\n")) starts_.push_back(at + 1);
  }
}

std::size_t SourceLines::index_of(Position position) const {
  return std::upper_bound(starts_.begin() + 1, starts_.end(), position) - starts_.begin() - 1;
}

std::shared_ptr<const SourceLine> SourceLines::at(Position position) {
  const std::size_t index = index_of(position);
  const int number = static_cast<int>(index) + 1;
  if (!latest_ || latest_->number != number) {
    const std::string_view start = text_.substr(starts_[index], 4 * context_width);
    latest_ = std::make_shared<const SourceLine>(
        SourceLine{std::string(name_), number, std::string(start.substr(0, start.find_first_of("\r\n")))});
  }
  return latest_;
}

std::string locate(std::string_view text, std::string_view name, Position position, std::string_view message) {
  const SourceLines lines(text, name);
  position = std::clamp(position, lines.start_of(0), text.size());
  const std::size_t line = lines.index_of(position) + 1;
  const Position start = lines.start_of(line - 1);
  const std::string_view before = text.substr(start, position - start);
  const std::string_view after = text.substr(position, text.find_first_of("\r\n", position) - position);
  const std::size_t column = count_characters(before);
  const std::size_t dropped = size_of_first(before, column - std::min(column, context_width));
  const std::size_t kept = size_of_first(after, context_width);
  const std::string left = (dropped > 0 ? "..." : "") + printable(before.substr(dropped));
  const std::string right = printable(after.substr(0, kept)) + (kept < after.size() ? "..." : "");
  return fmt::format("{}:{}:{}: {}\n  {}{}\n  {}^", printable(name), line, column + 1, printable(message), left, right,
                     std::string(count_characters(left), ' '));
}

}  // namespace serrate::query
