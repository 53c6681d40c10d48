// Single values as text.
#pragma once

#include <serrate/value.hpp>

namespace serrate {

/// The shortest text that reads back as the same double, as Python's repr writes it.
std::string float_text(double value);
/// The same for any value but NaN, onto the end of `text`.
void append_float(std::string& text, double value);

/// ISO 8601 for a datetime, and a count with its unit for a timedelta.
std::string time_text(const Value::Time& time);

/// Appends what to_json() gives.
void write_json(const Value& value, std::string& text);

}  // namespace serrate
