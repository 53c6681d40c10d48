// Users' text inside messages.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace serrate {

/// The text with control characters and invalid UTF-8 escaped, so that it is safe on a terminal.
std::string printable(std::string_view text);

/// The same, but lines stay lines.
std::string printable_lines(std::string_view text);

/// The text as a JSON string that is also safe on a terminal. Invalid UTF-8 becomes U+FFFD.
std::string quote(std::string_view text);
/// The same, onto the end of `result`.
void append_quoted(std::string& result, std::string_view text);

/// `"Pt" in {pt, eta}; did you mean "pt"?`, to follow words such as "no field".
std::string not_among(std::string_view name, const std::vector<std::string>& names);

/// `; did you mean "pt"?`, or nothing if no name is close.
std::string suggestion(std::string_view name, const std::vector<std::string>& names);

/// "1 item", "2 items".
std::string counted(long long count, std::string_view noun);

/// "512 B", "1.5 MB".
std::string byte_size(double bytes);

/// A plugin's string, which may lack its terminator.
template <std::size_t Size>
std::string text_of(const char (&characters)[Size]) {
  return {characters, strnlen(characters, Size)};
}

}  // namespace serrate
