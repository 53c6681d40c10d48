#include "case.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <serrate/query.hpp>
#include <serrate/sdk/scalar.hpp>

#include "layout/dtype.hpp"

namespace serrate::cases {
namespace {

using Json = nlohmann::ordered_json;

double real_of(const Json& json) { return json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>(); }

std::uint64_t word_of(const Json& json, serrate_dtype dtype) {
  if (dtype == SERRATE_FLOAT64) return sdk::to_word(real_of(json));
  if (dtype == SERRATE_FLOAT32) return sdk::to_word(static_cast<float>(real_of(json)));
  if (dtype == SERRATE_FLOAT16) return sdk::to_word(sdk::narrow_to_half(real_of(json)));
  return json.is_boolean() ? json.get<bool>() : json.get<std::uint64_t>();
}

HostBuffer buffer_of(const Json& items, const std::string& name) {
  const Dtype dtype = Dtype::named(name);
  std::vector<std::uint64_t> memory(2 * items.size() + 1);
  std::int64_t next = 0;
  for (const Json& item : items) {
    for (const Json& part : dtype.is_complex() ? Json::array({item["real"], item["imag"]}) : Json::array({item})) {
      sdk::store_word(memory.data(), dtype.storage, next++, word_of(part, dtype.storage));
    }
  }
  return {host_buffer(std::move(memory)).data, name, static_cast<std::int64_t>(items.size())};
}

void find_dtypes(const Json& form, std::map<std::string, std::string>& dtypes) {
  const std::string key = form.value("form_key", Json()).is_string() ? form["form_key"].get<std::string>() : "None";
  if (form.contains("primitive")) dtypes[key + "-data"] = form["primitive"];
  for (const char* attribute : {"offsets", "starts", "stops", "index", "mask", "tags"}) {
    const std::string code = form.value(attribute, "");
    if (!code.empty()) dtypes[key + "-" + attribute] = (code[0] == 'u' ? "uint" : "int") + code.substr(1);
  }
  if (form.contains("content")) find_dtypes(form["content"], dtypes);
  for (const Json& child : form.value("contents", Json::array())) find_dtypes(child, dtypes);
}

Array input_of(const Json& input, const Backend& backend, bool generated) {
  std::map<std::string, std::string> dtypes;
  find_dtypes(input["form"], dtypes);
  BufferMap buffers;
  for (const auto& entry : input["buffers"].items()) {
    const HostBuffer buffer = buffer_of(entry.value(), dtypes.at(entry.key()));
    buffers[entry.key()] = buffer;
    if (generated) buffers[entry.key()] = Generator([buffer] { return HostBuffer(buffer); });
  }
  return from_buffers(input["form"].dump(), input["length"], buffers, backend);
}

// Awkward computes with another order and another math library, so floats agree only closely.
struct Tolerance {
  double relative;
  double absolute;

  bool accepts(double actual, double expected, double scale) const {
    if (!std::isfinite(actual) || !std::isfinite(expected)) {
      return actual == expected || (std::isnan(actual) && std::isnan(expected));
    }
    return std::abs(actual - expected) <= relative * scale + absolute;
  }
};

bool is_real(const Json& json) { return json.is_number_float() || json == "nan" || json == "inf" || json == "-inf"; }

bool matches(const Value& actual, const Json& expected, const Tolerance& tolerance) {
  const auto all = [&](const Value::List& items) {
    return expected.is_array() &&
           std::equal(items.begin(), items.end(), expected.begin(), expected.end(),
                      [&](const Value& item, const Json& json) { return matches(item, json, tolerance); });
  };
  if (const auto* real = actual.get_if<double>()) {
    return is_real(expected) && tolerance.accepts(*real, real_of(expected), std::abs(real_of(expected)));
  }
  if (const auto* z = actual.get_if<std::complex<double>>()) {
    if (!expected.is_object() || !expected.contains("imag")) return false;
    const std::complex wanted(real_of(expected["real"]), real_of(expected["imag"]));
    const double scale = std::isfinite(std::abs(wanted)) ? std::abs(wanted) : 0;
    return tolerance.accepts(z->real(), wanted.real(), scale) && tolerance.accepts(z->imag(), wanted.imag(), scale);
  }
  if (const auto* time = actual.get_if<Value::Time>()) return expected.dump() == std::to_string(time->ticks);
  if (const auto* list = actual.get_if<Value::List>()) return all(*list);
  if (const auto* tuple = actual.get_if<Value::Tuple>()) return all(tuple->items);
  if (const auto* record = actual.get_if<Value::Record>()) {
    return expected.is_object() && expected.size() == record->size() &&
           std::all_of(record->begin(), record->end(), [&](const auto& field) {
             return expected.contains(field.first) && matches(field.second, expected[field.first], tolerance);
           });
  }
  return Json::parse(to_json(actual)).dump() == expected.dump();
}

std::string compare(const Result& result, const Json& expect) {
  if (expect.contains("items")) {
    const auto* several = std::get_if<Result::Items>(&result.value);
    if (several == nullptr || several->items.size() != expect["items"].size()) return "another number of results";
    for (std::size_t k = 0; k < several->items.size(); ++k) {
      if (std::string problem = compare(several->items[k], expect["items"][k]); !problem.empty()) return problem;
    }
    return {};
  }
  const auto* array = std::get_if<Array>(&result.value);
  const std::string type = array != nullptr ? array->type() : "";
  if (expect.contains("type") && type != expect["type"]) {
    return fmt::format("the type {}, not {}", type, expect["type"].get<std::string>());
  }
  const auto has = [&type](const char* dtype) { return type.find(dtype) != std::string::npos; };
  const double relative = has("float16") ? 2e-3 : has("float32") || has("complex64") ? 1e-5 : 1e-12;
  const Value value = to_value(result);
  if (matches(value, expect["value"], {relative, expect.value("absolute_tolerance", 0.0)})) return {};
  return fmt::format("{:.400}, not {:.400}", to_json(value), expect["value"].dump());
}

}  // namespace

Case::Case(const std::string& line) : json_(std::make_shared<const Json>(Json::parse(line))) {}

std::string Case::id() const { return json_->at("id"); }
std::string Case::query() const { return json_->at("query"); }

bool Case::has_relaid() const { return json_->contains("relaid"); }

Outcome Case::run(const Backend& backend, bool generated, bool relaid) const {
  const DefaultBackend scope(backend);
  const Json expect = json_->value("expect", Json());
  std::map<std::string, Array> inputs;
  try {
    for (const auto& input : json_->at(relaid ? "relaid" : "inputs").items()) {
      inputs.emplace(input.key(), input_of(input.value(), backend, generated));
    }
  } catch (const Error& error) {
    return {fmt::format("an input that is refused: {}", error.what()), error.what()};
  }
  try {
    const Result result = run_query(query(), inputs, {.materialize = !generated});
    const std::string identity = digest(result);
    if (expect.is_null()) return {"", identity};
    if (!expect.contains("error")) return {compare(result, expect), identity};
    return {fmt::format("{:.200}, not {}", to_json(to_value(result)), expect["error"].dump()), identity};
  } catch (const Error& error) {
    const bool wanted = (expect.is_null() || expect.contains("error")) && error.kind() != ErrorKind::backend &&
                        error.kind() != ErrorKind::syntax;
    const std::string message = error.what();
    return {wanted ? "" : fmt::format("{}, not {:.300}", message.substr(0, message.find('\n')), expect.dump()),
            message};
  }
}

}  // namespace serrate::cases
