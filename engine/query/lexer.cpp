#include "query/lexer.hpp"

#include <fmt/core.h>
#include <serrate/error.hpp>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cfenv>
#include <charconv>
#include <limits>
#include <utility>

#include "query/source_text.hpp"

namespace serrate::query {
namespace {

/// Longest first. Some are not in the language; they are tokens so that the parser can say what to write instead.
constexpr auto long_symbols =
    std::to_array<std::string_view>({"...", "**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>", "==", "!=", "<=",
                                     ">=",  "+=",  "-=",  "*=",  "/=",  "%=", "&=", "|=", "^=", ":=", "&&", "||"});
constexpr std::string_view short_symbols = "+-*/%&|^~<>=.,:;@!()[]{}";
constexpr std::string_view openers = "([{";
constexpr std::string_view closers = ")]}";

/// Blocks of spaces, punctuation and symbols, whence come the quotes and minus signs of text pasted from a paper.
/// Any other character beyond ASCII counts as a letter.
constexpr auto non_letters = std::to_array<std::pair<char32_t, char32_t>>({{0x80, 0xA9},
                                                                           {0xAB, 0xB4},
                                                                           {0xB6, 0xB9},
                                                                           {0xBB, 0xBF},
                                                                           {0xD7, 0xD7},
                                                                           {0xF7, 0xF7},
                                                                           {0x2000, 0x208F},
                                                                           {0x20A0, 0x20CF},
                                                                           {0x2190, 0x2BFF},
                                                                           {0x3000, 0x3004},
                                                                           {0x3008, 0x3020},
                                                                           {0xE000, 0xF8FF},
                                                                           {0xFEFF, 0xFF20},
                                                                           {0xFFF0, 0xFFFF},
                                                                           {0x1F000, 0x1FAFF}});

char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }

bool is_digit(char digit, int base = 10) {
  return std::string_view("0123456789abcdef", base).find(lower(digit)) != std::string_view::npos;
}

/// Whether a decimal literal that no double can hold is too large, as opposed to too small.
bool overflows(std::string_view mantissa, std::string_view exponent) {
  std::int32_t power = 0;
  if (std::from_chars(exponent.data(), exponent.data() + exponent.size(), power).ec != std::errc{}) {
    return !exponent.starts_with('-');
  }
  const auto point = static_cast<std::int64_t>(std::min(mantissa.find('.'), mantissa.size()));
  return point - static_cast<std::int64_t>(mantissa.find_first_not_of("0.")) + power > 0;
}

double to_double(const std::string& mantissa, const std::string& exponent) {
  const std::string literal = mantissa + "e" + exponent;
  double value = 0;
  // from_chars follows the rounding mode, which the host program may have changed.
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  const std::errc error = std::from_chars(literal.data(), literal.data() + literal.size(), value).ec;
  std::fesetround(mode);
  if (error == std::errc{}) return value;
  return overflows(mantissa, exponent) ? std::numeric_limits<double>::infinity() : 0;
}

}  // namespace

Lexer::Lexer(std::string_view text, std::string_view name) : text_(text), name_(name) {
  for (Position position = 0; position < text.size();) {
    const Character character = character_at(text, position);
    if (!character.valid || character.code == 0) fail(position, "this is not UTF-8 text; save the query as UTF-8");
    position += character.size;
  }
  if (text.starts_with(byte_order_mark)) cursor_ = byte_order_mark.size();
}

void Lexer::fail(Position position, std::string_view message) const {
  throw Error(ErrorKind::syntax, locate(text_, name_, position, message));
}

Token Lexer::next() {
  Position line_start = cursor_;
  for (skip_blanks(); peek() == '\n' || peek() == '\r'; skip_blanks()) {
    skip_line_break();
    line_start = cursor_;
    if (open_brackets_.empty() && !std::exchange(at_line_start_, true)) {
      return {.kind = TokenKind::newline, .position = last_token_end_};
    }
  }
  if (cursor_ == text_.size()) {
    if (open_brackets_.empty()) return {.kind = TokenKind::end, .position = last_token_end_};
    fail(open_brackets_.back(), fmt::format("this '{}' is never closed", text_[open_brackets_.back()]));
  }
  if (std::exchange(at_line_start_, false) && (text_[line_start] == ' ' || text_[line_start] == '\t')) {
    fail(cursor_, "unexpected indent; to continue a line, put the whole expression in parentheses");
  }

  Token token{.position = cursor_};
  if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
    read_number(token);
  } else if (at_name() || peek() == '"' || peek() == '\'') {
    read_name_or_prefixed_string(token);
  } else {
    read_symbol(token);
  }
  token.spelling = text_.substr(token.position, cursor_ - token.position);
  last_token_end_ = cursor_;
  return token;
}

bool Lexer::skip_line_break() {
  const Position start = cursor_;
  if (peek() == '\r') ++cursor_;
  if (peek() == '\n') ++cursor_;
  return cursor_ > start;
}

void Lexer::skip_blanks() {
  while (true) {
    if (peek() == ' ' || peek() == '\t' || peek() == '\f') {
      ++cursor_;
    } else if (peek() == '#') {
      cursor_ = std::min(text_.find_first_of("\r\n", cursor_), text_.size());
    } else if (peek() == '\\') {
      const Position backslash = cursor_++;
      if (!skip_line_break()) fail(backslash, "a backslash that continues a line must be the last character on it");
      if (cursor_ == text_.size()) fail(backslash, "no line follows this backslash");
    } else {
      return;
    }
  }
}

bool Lexer::at_name() const {
  if (cursor_ == text_.size()) return false;
  const char32_t code = character_at(text_, cursor_).code;
  if (code < 0x80) return code == '_' || is_digit(peek()) || (lower(peek()) >= 'a' && lower(peek()) <= 'z');
  return std::none_of(non_letters.begin(), non_letters.end(),
                      [&](const auto& block) { return code >= block.first && code <= block.second; });
}

void Lexer::read_name_or_prefixed_string(Token& token) {
  token.kind = TokenKind::name;
  while (at_name()) cursor_ += character_at(text_, cursor_).size;
  if (peek() != '"' && peek() != '\'') return;

  std::string prefix(text_.substr(token.position, cursor_ - token.position));
  for (char& letter : prefix) letter = lower(letter);
  if (prefix == "f" || prefix == "fr" || prefix == "rf") fail(token.position, "queries have no f-strings");
  if (prefix.empty() || prefix == "r" || prefix == "u") token.kind = TokenKind::string;
  if (prefix == "b" || prefix == "br" || prefix == "rb") token.kind = TokenKind::bytes;
  if (token.kind != TokenKind::name) read_string(token, prefix.find('r') != std::string::npos);
}

void Lexer::read_symbol(Token& token) {
  token.kind = TokenKind::symbol;
  for (const std::string_view symbol : long_symbols) {
    if (text_.substr(cursor_).starts_with(symbol)) {
      cursor_ += symbol.size();
      return;
    }
  }
  const char symbol = peek();
  if (short_symbols.find(symbol) == std::string_view::npos) {
    const Character character = character_at(text_, cursor_);
    fail(cursor_, fmt::format("unexpected character '{}' (U+{:04X})", text_.substr(cursor_, character.size),
                              static_cast<unsigned>(character.code)));
  }
  if (openers.find(symbol) != std::string_view::npos) open_brackets_.push_back(cursor_);
  if (closers.find(symbol) != std::string_view::npos) {
    if (open_brackets_.empty()) fail(cursor_, fmt::format("this '{}' closes nothing", symbol));
    const char opener = text_[open_brackets_.back()];
    if (openers.find(opener) != closers.find(symbol)) {
      fail(cursor_, fmt::format("this '{}' does not match the open '{}'", symbol, opener));
    }
    open_brackets_.pop_back();
  }
  ++cursor_;
}

/// Digits with single underscores between them, which are dropped.
std::string Lexer::read_digits(int base) {
  std::string digits;
  while (is_digit(peek(), base)) {
    digits += text_[cursor_++];
    if (peek() == '_' && is_digit(peek(1), base)) ++cursor_;
  }
  return digits;
}

void Lexer::read_number(Token& token) {
  const char marker = peek() == '0' ? lower(peek(1)) : '\0';
  const int base = marker == 'x' ? 16 : marker == 'o' ? 8 : marker == 'b' ? 2 : 10;
  if (base != 10) cursor_ += peek(2) == '_' ? 3 : 2;
  token.kind = TokenKind::integer;
  std::string digits = read_digits(base);
  std::string exponent = "0";
  if (base == 10) {
    if (peek() == '.') {
      token.kind = TokenKind::real;
      ++cursor_;
      digits += "." + read_digits(10);
    }
    const bool has_sign = peek(1) == '+' || peek(1) == '-';
    if (lower(peek()) == 'e' && is_digit(peek(has_sign ? 2 : 1))) {
      token.kind = TokenKind::real;
      exponent = peek(1) == '-' ? "-" : "";
      cursor_ += has_sign ? 2 : 1;
      exponent += read_digits(10);
    }
    if (lower(peek()) == 'j') {
      token.kind = TokenKind::imaginary;
      ++cursor_;
    }
  }
  if (digits.empty() || at_name()) fail(token.position, "this is not a valid number");

  if (token.kind != TokenKind::integer) {
    token.real = to_double(digits, exponent);
  } else if (std::from_chars(digits.data(), digits.data() + digits.size(), token.integer, base).ec != std::errc{}) {
    fail(token.position, "this integer does not fit in 64 bits; write it as a float, such as 1e20");
  } else if (base == 10 && digits[0] == '0' && token.integer != 0) {
    fail(token.position, "an integer cannot have leading zeros; remove them, or write 0o for octal");
  }
}

void Lexer::read_string(Token& token, bool raw) {
  const bool triple = peek(1) == peek() && peek(2) == peek();
  const std::string_view quotes = text_.substr(cursor_, triple ? 3 : 1);
  const auto copy_one = [&] {
    if (cursor_ == text_.size()) fail(token.position, "this string is never closed");
    if (token.kind == TokenKind::bytes && (peek() & 0x80) != 0) {
      fail(cursor_, "bytes can hold only ASCII characters; write others as \\xNN");
    }
    token.text += skip_line_break() ? '\n' : text_[cursor_++];
  };
  cursor_ += quotes.size();
  while (!text_.substr(cursor_).starts_with(quotes)) {
    if (!triple && (peek() == '\n' || peek() == '\r')) fail(token.position, "this string is never closed");
    if (peek() == '\\' && !raw) {
      read_escape(token);
      continue;
    }
    // In a raw string a backslash stays, and still keeps the next character from ending the string.
    if (peek() == '\\') copy_one();
    copy_one();
  }
  cursor_ += quotes.size();
}

void Lexer::read_escape(Token& token) {
  constexpr std::string_view letters = "\\'\"abfnrtv";
  constexpr std::string_view meanings = "\\'\"\a\b\f\n\r\t\v";
  const Position backslash = cursor_++;
  if (skip_line_break()) return;
  const char letter = peek();
  if (const std::size_t index = letters.find(letter); index != std::string_view::npos) {
    token.text += meanings[index];
    ++cursor_;
    return;
  }
  const bool unicode = token.kind == TokenKind::string;
  if (unicode && letter == 'N') fail(backslash, "queries have no \\N{...} escapes; write the character or \\uXXXX");
  const bool octal = is_digit(letter, 8);
  if (!octal && letter != 'x' && !(unicode && lower(letter) == 'u')) {
    // As in Python, a backslash that starts no escape stands for itself.
    token.text += '\\';
    return;
  }

  if (!octal) ++cursor_;
  const std::size_t width = octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
  const std::string_view digits = text_.substr(cursor_, width);
  std::uint32_t code = 0;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, octal ? 8 : 16).ptr;
  const auto used = static_cast<std::size_t>(end - digits.data());
  if (!octal && used != width) fail(backslash, fmt::format("\\{} needs {} hexadecimal digits", letter, width));
  if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) fail(backslash, "this escape is not a Unicode character");
  cursor_ += used;
  if (unicode) {
    boost::locale::utf::utf_traits<char>::encode(code, std::back_inserter(token.text));
  } else {
    token.text += static_cast<char>(code);
  }
}

}  // namespace serrate::query
