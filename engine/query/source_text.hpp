#pragma once

#include <string>
#include <string_view>

#include "query/syntax.hpp"
#include "runtime/graph/origin.hpp"

/// A query's text as characters and lines.
namespace serrate::query {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

struct Character {
  char32_t code = 0;
  std::size_t size = 1;  ///< In bytes.
  bool valid = true;     ///< If not, `code` is the one byte that is not UTF-8.
};

/// The character that starts at `position`, which must be inside `text`.
Character character_at(std::string_view text, Position position);

/// Finds the line that a position is on.
class SourceLines {
 public:
  SourceLines(std::string_view text, std::string_view name);

  /// From 0.
  std::size_t index_of(Position position) const;
  Position start_of(std::size_t index) const { return starts_[index]; }
  std::shared_ptr<const SourceLine> at(Position position);

 private:
  std::string_view text_;
  std::string_view name_;
  std::vector<Position> starts_;
  std::shared_ptr<const SourceLine> latest_;
};

/// Renders "name:line:column: message", then the line, then a caret under the column, with no final newline. Columns
/// count characters from 1. A long line is cut to the part round the column. Control characters and bytes that are
/// not UTF-8 are escaped throughout, so the result is safe to send to a terminal.
std::string locate(std::string_view text, std::string_view name, Position position, std::string_view message);

}  // namespace serrate::query
