#include "ops/table/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "ops/table/operation.hpp"

namespace serrate {
namespace {

void convert(const Object& object, std::optional<Array>& into) { into = object.to_array(); }
void convert(const Object& object, std::optional<bool>& into) { into = object.to_bool(); }
void convert(const Object& object, std::optional<std::int64_t>& into) { into = object.to_integer(); }
void convert(const Object& object, std::optional<double>& into) { into = object.to_real(); }
void convert(const Object& object, std::optional<std::string>& into) { into = object.to_text(); }
void convert(const Object& object, std::optional<Value>& into) { into = object.to_value(); }
void convert(const Object& object, std::optional<std::vector<std::string>>& into) { into = object.to_texts(); }
void convert(const Object& object, std::optional<std::vector<Object>>& into) { into = object.to_items(); }

template <class T>
T converted(const Object& object, std::type_identity<T> /*wanted*/) {
  std::optional<T> result;
  convert(object, result);
  return *std::move(result);
}

template <class T>
std::optional<T> converted(const Object& object, std::type_identity<std::optional<T>> /*wanted*/) {
  std::optional<T> result;
  if (!object.is_none()) convert(object, result);
  return result;
}

}  // namespace

Arguments::Arguments(const Operation& operation, std::vector<Object> values, const std::vector<std::string>& keywords)
    : operation_(operation) {
  const std::vector<Parameter>& parameters = operation.parameters;
  const bool has_rest = !parameters.empty() && parameters.back().kind == kRowsRest;
  const std::size_t places = parameters.size() - (has_rest ? 1 : 0);
  const std::size_t positional = values.size() - keywords.size();
  if (positional > places && !has_rest) {
    fail(fmt::format("it takes at most {} by position, not {}", counted(places, "argument"), positional));
  }
  named_.reserve(parameters.size() + operation.keywords.size());
  for (std::size_t k = 0; k < positional; ++k) {
    if (k < places) {
      named_.emplace_back(parameters[k].name, std::move(values[k]));
    } else {
      rest_.push_back(std::move(values[k]));
    }
  }

  std::vector<const Parameter*> all;
  all.reserve(named_.capacity());
  for (const Parameter& parameter : std::span(parameters).first(places)) all.push_back(&parameter);
  for (const Parameter& parameter : operation.keywords) all.push_back(&parameter);
  const auto given = [this](std::string_view name) {
    return std::ranges::find(named_, name, &std::pair<std::string_view, Object>::first);
  };
  for (std::size_t k = 0; k < keywords.size(); ++k) {
    const auto found = std::ranges::find(all, keywords[k], &Parameter::name);
    if (found == all.end()) {
      std::vector<std::string> names;
      names.reserve(all.size());
      for (const Parameter* parameter : all) names.emplace_back(parameter->name);
      fail("no argument " + not_among(keywords[k], names));
    }
    if (given(keywords[k]) != named_.end()) fail(keywords[k] + " is given twice");
    named_.emplace_back((*found)->name, std::move(values[positional + k]));
  }
  for (const Parameter* parameter : all) {
    const auto found = given(parameter->name);
    const std::optional<Value>& fallback = parameter->fallback;
    if (found == named_.end()) {
      if (!fallback) fail(fmt::format("{} is missing", parameter->name));
      if (!fallback->is_none()) named_.emplace_back(parameter->name, Object{*fallback});
    } else if (fallback && (parameter->kind == kText || parameter->kind == kTable) && found->second.is_none()) {
      found->second = {*fallback};
    }
  }
}

const Object& Arguments::operator[](std::string_view name) const {
  for (const auto& [given, value] : named_) {
    if (given == name) return value;
  }
  static const Object& none = *new Object{Value()};
  return none;
}

template <class T>
T Arguments::get(std::string_view name) const {
  try {
    return converted((*this)[name], std::type_identity<T>());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::type) throw;
    fail(fmt::format("for {}, {}", name, error.what()));
  }
}

#define SERRATE_GETS(T)                              \
  template T Arguments::get(std::string_view) const; \
  template std::optional<T> Arguments::get(std::string_view) const;
SERRATE_GETS(Array)
SERRATE_GETS(bool)
SERRATE_GETS(std::int64_t)
SERRATE_GETS(double)
SERRATE_GETS(std::string)
SERRATE_GETS(Value)
SERRATE_GETS(std::vector<std::string>)
SERRATE_GETS(std::vector<Object>)
#undef SERRATE_GETS

std::string_view Arguments::name_at(std::size_t position) const {
  const std::vector<Parameter>& parameters = operation_.parameters;
  return (position < parameters.size() ? parameters[position] : operation_.keywords.at(position - parameters.size()))
      .name;
}

void Arguments::fail(const std::string& message) const {
  throw Error(ErrorKind::type, fmt::format("{}: {}", operation_.name, message));
}

}  // namespace serrate
