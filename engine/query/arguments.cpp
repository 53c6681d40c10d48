#include "query/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace serrate::query {
namespace {

constexpr std::size_t kUsualParameters = 8;

struct Parameter {
  std::string_view name;
  bool is_required;
};

struct Signature {
  std::vector<Parameter> parameters;
  std::size_t positional = SIZE_MAX;
  bool has_rest = false;

  explicit Signature(std::string_view text) {
    parameters.reserve(kUsualParameters);
    while (!text.empty()) {
      const std::string_view word = text.substr(0, text.find(','));
      text.remove_prefix(std::min(word.size() + 2, text.size()));
      if (word[0] == '*') {
        positional = parameters.size();
        has_rest = word.size() > 1;
      } else {
        parameters.push_back({word.substr(0, word.find('=')), word.find('=') == std::string_view::npos});
      }
    }
    positional = std::min(positional, parameters.size());
  }
};

}  // namespace

Arguments::Arguments(std::string_view function, std::string_view text, std::vector<Object> values,
                     const std::vector<std::string>& keywords)
    : function_(function) {
  const Signature signature(text);
  named_.reserve(values.size());
  const std::size_t positional = values.size() - keywords.size();
  if (positional > signature.positional && !signature.has_rest) {
    fail(fmt::format("it takes at most {} by position, not {}", counted(signature.positional, "argument"), positional));
  }
  for (std::size_t k = 0; k < positional; ++k) {
    if (k < signature.positional) {
      named_.emplace_back(signature.parameters[k].name, std::move(values[k]));
    } else {
      rest_.push_back(std::move(values[k]));
    }
  }
  for (std::size_t k = 0; k < keywords.size(); ++k) {
    const auto found = std::find_if(signature.parameters.begin(), signature.parameters.end(),
                                    [&](const Parameter& parameter) { return parameter.name == keywords[k]; });
    if (found == signature.parameters.end()) {
      std::vector<std::string> names;
      for (const Parameter& parameter : signature.parameters) names.emplace_back(parameter.name);
      fail("no argument " + not_among(keywords[k], names));
    }
    if (find(found->name) != nullptr) fail(fmt::format("{} is given twice", found->name));
    named_.emplace_back(found->name, std::move(values[positional + k]));
  }
  for (const Parameter& parameter : signature.parameters) {
    if (parameter.is_required && find(parameter.name) == nullptr) fail(fmt::format("{} is missing", parameter.name));
  }
}

const Object* Arguments::find(std::string_view name) const {
  for (const auto& [given, value] : named_) {
    if (given == name) return &value;
  }
  return nullptr;
}

bool Arguments::flag(std::string_view name, bool otherwise) const {
  return find(name) == nullptr ? otherwise : get(name, &Object::to_bool);
}

std::int64_t Arguments::integer(std::string_view name, std::int64_t otherwise) const {
  return find(name) == nullptr ? otherwise : get(name, &Object::to_integer);
}

double Arguments::real(std::string_view name, double otherwise) const {
  return find(name) == nullptr ? otherwise : get(name, &Object::to_real);
}

Axis Arguments::axis(Axis otherwise) const {
  return find("axis") == nullptr ? otherwise : optional("axis", &Object::to_integer);
}

void Arguments::fail(const std::string& message) const {
  throw Error(ErrorKind::type, fmt::format("{}: {}", function_, message));
}

void Arguments::explain(std::string_view name, const Error& error) const {
  if (error.kind() != ErrorKind::type) throw error;
  fail(fmt::format("for {}, {}", name, error.what()));
}

}  // namespace serrate::query
