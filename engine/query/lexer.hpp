#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "query/syntax.hpp"

namespace serrate::query {

enum class TokenKind { end, newline, name, symbol, integer, real, imaginary, string, bytes };

struct Token {
  TokenKind kind = TokenKind::end;
  Position position = 0;
  std::string_view spelling;  ///< As written.
  std::string text;           ///< The value of a string or bytes literal.
  std::uint64_t integer = 0;
  double real = 0;
};

/// Splits a query into Python's tokens, one at a time, so that the first error in the text is the one reported.
/// Reserved words come as names. Blank lines, comments and line breaks inside brackets give no token.
class Lexer {
 public:
  /// Both views must outlive the lexer and its tokens. Throws unless `text` is UTF-8.
  Lexer(std::string_view text, std::string_view name);

  Token next();

  /// Throws a syntax error that shows the line.
  [[noreturn]] void fail(Position position, std::string_view message) const;

 private:
  /// The byte `ahead` of the cursor, or 0 past the end.
  char peek(std::size_t ahead = 0) const { return cursor_ + ahead < text_.size() ? text_[cursor_ + ahead] : '\0'; }
  bool skip_line_break();
  void skip_blanks();
  bool at_name() const;

  void read_name_or_prefixed_string(Token& token);
  void read_symbol(Token& token);
  void read_number(Token& token);
  std::string read_digits(int base);
  void read_string(Token& token, bool raw);
  void read_escape(Token& token);

  std::string_view text_;
  std::string_view name_;
  Position cursor_ = 0;
  Position last_token_end_ = 0;
  bool at_line_start_ = true;
  std::vector<Position> open_brackets_;
};

}  // namespace serrate::query
