// Operations on types and parameters, with Awkward's names. docs/types.md describes them.
#pragma once

#include <optional>
#include <serrate/array.hpp>
#include <string>
#include <vector>

namespace serrate {

/// The same items in another type, such as "var * ?float32", which leaves out the array's length.
Array enforce_type(const Array& x, const std::string& type);
/// Each string as the number or time that it spells. Floats, complex numbers and dates need a host backend.
Array strings_astype(const Array& x, const std::string& to);

/// A union of records as records, in which a field is missing wherever its branch lacked it.
Array merge_union_of_records(const Array& x, std::int64_t axis = -1);
/// Records that may be missing as records whose fields may be.
Array merge_option_of_records(const Array& x, std::int64_t axis = -1);
/// The arrays, each with the fields of all of them. Those that it lacked are missing.
std::vector<Array> broadcast_fields(const std::vector<Array>& arrays);
bool is_tuple(const Array& x);

/// The parameters of the outermost node, as a JSON object.
std::string parameters(const Array& x);
/// None removes the parameter.
Array with_parameter(const Array& x, const std::string& parameter, const Value& value);
/// Removes them at every depth, so strings become lists of uint8.
Array without_parameters(const Array& x);

/// Marks the strings as categorical. They are stored as before.
Array to_categorical(const Array& x);
Array from_categorical(const Array& x);
bool is_categorical(const Array& x);
/// The distinct values in order of first appearance, or nothing if no part of the array is categorical.
std::optional<Array> categories(const Array& x);

/// Loads every buffer, and gives the first fault in them or an empty string. With `exception`, a fault is thrown.
std::string validity_error(const Array& x, bool exception = false);
bool is_valid(const Array& x, bool exception = false);

}  // namespace serrate
