#include "ops/table/options.hpp"

namespace serrate {

Operation reducer(std::string_view name, Reducer function, bool masks, std::string summary, Example example) {
  return {.name = name,
          .parameters = {{"array", kRows}, {"axis", kAxis, kNone}},
          .keywords = {{"keepdims", kFlag, false}, {"mask_identity", kFlag, masks}},
          .returns = {"Array", {{kOverEverything, "Scalar"}}},
          .summary = std::move(summary),
          .example = std::move(example),
          .rows = kAlongAxis,
          .call = calls(function, reduce_options)};
}

ReduceOptions reduce_options(const Arguments& a) {
  return {a.get<Axis>("axis"), a.get<bool>("keepdims"), a.get<std::optional<bool>>("mask_identity"),
          a.get<std::optional<Array>>("initial")};
}

RecordOptions record_options(const Arguments& a, std::optional<std::vector<std::string>> fields) {
  return {std::move(fields), a.get<std::optional<std::string>>("with_name"),
          to_json(a.get<std::optional<Value>>("parameters").value_or(Value::Record()))};
}

std::vector<Array> to_arrays(std::span<const Object> objects) {
  std::vector<Array> arrays;
  arrays.reserve(objects.size());
  for (const Object& object : objects) arrays.push_back(object.to_array());
  return arrays;
}

std::pair<std::vector<Array>, RecordOptions> named_arrays(const Arguments& a) {
  if (const auto* dict = a["arrays"].get_if<Object::Dict>()) {
    return {to_arrays(dict->items), record_options(a, dict->keys)};
  }
  return {to_arrays(a.get<std::vector<Object>>("arrays")), record_options(a, std::nullopt)};
}

}  // namespace serrate
