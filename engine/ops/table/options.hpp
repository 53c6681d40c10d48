// The parameters that several families of operations share.
#pragma once

#include "ops/table/operation.hpp"

namespace serrate {

using Reducer = Array (*)(const Array&, const ReduceOptions&);

/// An operation of (array, axis=None, *, keepdims=False, mask_identity=`masks`).
Operation reducer(std::string_view name, Reducer function, bool masks, std::string summary, Example example);
ReduceOptions reduce_options(const Arguments& arguments);

inline const Parameter kParameters{"parameters", kOther, kNone, "Mapping[str, object]"};
/// Reads `with_name` and `parameters`.
RecordOptions record_options(const Arguments& arguments, std::optional<std::vector<std::string>> fields);

std::vector<Array> to_arrays(std::span<const Object> objects);

/// The argument `arrays`: a list of them, or a dict whose keys become fields.
std::pair<std::vector<Array>, RecordOptions> named_arrays(const Arguments& arguments);

}  // namespace serrate
