// What the fuzzers run. Each takes any bytes. A refusal is fine; a crash or a wrong result is not.
#pragma once

#include <string_view>

namespace serrate::fuzz {

/// Each returns whether the input was accepted, and throws std::logic_error if two ways to a result disagree.
bool query(std::string_view input);
bool json(std::string_view input);

/// The lines are a length, a form, and the form's buffers in the order in which it names them. Each character of a
/// length or a buffer is one number.
bool form(std::string_view input);

}  // namespace serrate::fuzz
