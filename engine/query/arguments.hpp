// Matches a call's arguments with a function's parameters, as Python does.
#pragma once

#include <serrate/operations.hpp>

#include "query/object.hpp"

namespace serrate::query {

class Arguments {
 public:
  /// The signature is Python's: "x, axis=None, *, keepdims=False". It may have one "*rest". Its defaults only mark
  /// what may be left out. The last of the `values` go with the `keywords`.
  Arguments(std::string_view function, std::string_view signature, std::vector<Object> values,
            const std::vector<std::string>& keywords);

  /// Null if the argument was left out.
  const Object* find(std::string_view name) const;
  const std::vector<Object>& rest() const { return rest_; }

  /// A required argument, converted.
  template <class T>
  T get(std::string_view name, T (Object::*convert)() const) const {
    try {
      return (find(name)->*convert)();
    } catch (const Error& error) {
      explain(name, error);
    }
  }
  /// Nothing if the argument was left out or is None.
  template <class T>
  std::optional<T> optional(std::string_view name, T (Object::*convert)() const) const {
    return find(name) == nullptr || find(name)->is_none() ? std::nullopt : std::optional(get(name, convert));
  }

  Array array(std::string_view name) const { return get(name, &Object::to_array); }
  bool flag(std::string_view name, bool otherwise) const;
  std::int64_t integer(std::string_view name, std::int64_t otherwise) const;
  double real(std::string_view name, double otherwise) const;
  /// The argument "axis", which may be None.
  Axis axis(Axis otherwise) const;

 private:
  [[noreturn]] void fail(const std::string& message) const;
  [[noreturn]] void explain(std::string_view name, const Error& error) const;

  std::string_view function_;
  std::vector<std::pair<std::string_view, Object>> named_;
  std::vector<Object> rest_;
};

}  // namespace serrate::query
