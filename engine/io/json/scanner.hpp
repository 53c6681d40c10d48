// The first pass over a JSON value, which checks its encoding and finds its tokens.
#pragma once

#include <simdjson.h>

#include <serrate/error.hpp>
#include <string>

#include "base/text.hpp"

namespace serrate {

/// Without JSON's white space at either end.
inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

class JsonScanner {
 public:
  /// Puts the part in brackets, so that a lone number or word is read like any other.
  simdjson::error_code scan(std::string_view part) {
    text_.reserve(part.size() + 2 + simdjson::SIMDJSON_PADDING);
    text_.assign("[").append(part).append("]").append(simdjson::SIMDJSON_PADDING, ' ');
    const auto code = parser_.iterate(text_.data(), part.size() + 2, text_.size()).get(document_);
    if (code != simdjson::MEMALLOC) return code;
    throw Error(ErrorKind::memory,
                "out of host memory for parsing " + byte_size(static_cast<double>(part.size())) + " of JSON");
  }

  simdjson::ondemand::document& document() { return document_; }

  /// How far the document has been read, within the part.
  std::size_t offset() {
    const char* location = nullptr;
    if (document_.current_location().get(location) != simdjson::SUCCESS) return std::string_view::npos;
    return std::max<std::ptrdiff_t>(location - text_.data() - 1, 0);
  }

 private:
  std::string text_;
  simdjson::ondemand::parser parser_;
  simdjson::ondemand::document document_;
};

}  // namespace serrate
