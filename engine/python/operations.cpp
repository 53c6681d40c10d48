// A Python function for each record in the table of operations.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>

#include "ops/table/operation.hpp"
#include "python/convert.hpp"

namespace serrate::python {
namespace {

Object to_argument(const Parameter* parameter, nb::handle given) {
  if (parameter == nullptr || given.is_none()) return to_object(given);
  if (parameter->kind == kDtype) {
    // NumPy has many spellings for each.
    static const nb::handle make_dtype = nb::object(nb::module_::import_("numpy").attr("dtype")).release();
    return to_object(make_dtype(given).attr("name"));
  }
  // As in unzip(x, how=dict).
  return parameter->kind == kOther && given.is_type() ? to_object(given.attr("__name__")) : to_object(given);
}

const Operation*& operation_in(PyObject* self) { return *static_cast<const Operation**>(PyModule_GetState(self)); }

// Awkward's keywords that no record declares, and an axis by name, are matters for serrate._behaviors._dispatch.
bool is_plain_call(const Operation& operation, PyObject* const* arguments, Py_ssize_t positional, PyObject* names) {
  for (Py_ssize_t k = 0; k < positional + (names == nullptr ? 0 : PyTuple_Size(names)); ++k) {
    const Parameter* parameter = k < std::ssize(operation.parameters) ? &operation.parameters[k] : nullptr;
    if (k >= positional) parameter = operation.find(to_text(PyTuple_GetItem(names, k - positional)));
    PyObject* const given = arguments[k];
    if ((k >= positional && parameter == nullptr) || needs_dispatch(given)) return false;
    if (parameter != nullptr && parameter->name == "axis" && PyUnicode_Check(given)) return false;
    if (parameter != nullptr && parameter->kind == kRowsList && PyIter_Check(given) != 0) return false;
  }
  return true;
}

PyObject* call_plainly(PyObject* self, PyObject* const* arguments, Py_ssize_t positional, PyObject* names) {
  return guarded([&] {
    const Operation& operation = *operation_in(self);
    const Py_ssize_t named = names == nullptr ? 0 : PyTuple_Size(names);
    std::vector<Object> values;
    std::vector<std::string> keywords;
    values.reserve(positional + named);
    for (Py_ssize_t k = 0; k < positional; ++k) {
      const bool has_parameter = k < std::ssize(operation.parameters);
      values.push_back(to_argument(has_parameter ? &operation.parameters[k] : nullptr, arguments[k]));
    }
    for (Py_ssize_t k = 0; k < named; ++k) {
      std::string keyword = to_text(PyTuple_GetItem(names, k));
      // Arguments refuses an unknown keyword, whatever its value.
      const Parameter* parameter = operation.find(keyword);
      values.push_back(to_argument(parameter, parameter != nullptr ? arguments[positional + k] : Py_None));
      keywords.push_back(std::move(keyword));
    }
    const Arguments matched(operation, std::move(values), keywords);
    return from_object(work([&] { return operation.call(matched); })).release().ptr();
  });
}

PyObject* call_operation(PyObject* self, PyObject* const* arguments, Py_ssize_t positional, PyObject* names) {
  return guarded([&] {
    const Operation& operation = *operation_in(self);
    if (is_plain_call(operation, arguments, positional, names)) return call_plainly(self, arguments, positional, names);
    return PyObject_Vectorcall(dispatch("operation")(from_text(operation.name)).ptr(), arguments, positional, names);
  });
}

std::string type_of(const Parameter& parameter) {
  // By ParameterKind.
  constexpr std::string_view kTypes[] = {"ArrayLike", "ArraysLike", "ArrayLike",  "ArrayLike", "bool",
                                         "int",       "float",      "int | None", "str",       "str | Sequence[str]",
                                         "DTypeLike"};
  static_assert(std::size(kTypes) == kOther);
  std::string type(parameter.type.empty() ? kTypes[parameter.kind] : parameter.type);
  if (parameter.name == "axis") type.insert(0, "str | ");
  const bool may_be_none = parameter.fallback && parameter.fallback->is_none();
  return may_be_none && type != "ArrayLike" && !type.ends_with("None") ? type + " | None" : type;
}

// Each parameter as Python writes it, such as "axis=1" or, with types, "axis: int = 1".
std::vector<std::string> signature_of(const Operation& operation, bool with_types) {
  std::vector<std::string> parts;
  const auto add = [&](const Parameter& parameter) {
    std::string& part = parts.emplace_back((parameter.kind == kRowsRest ? "*" : "") + std::string(parameter.name));
    if (with_types) part += ": " + type_of(parameter);
    if (parameter.fallback) part += (with_types ? " = " : "=") + to_text(nb::repr(from_value(*parameter.fallback)));
  };
  for (const Parameter& parameter : operation.parameters) add(parameter);
  if (!operation.keywords.empty() && operation.parameters.back().kind != kRowsRest) parts.emplace_back("*");
  for (const Parameter& parameter : operation.keywords) add(parameter);
  return parts;
}

// For describe_operations.py, which writes the stubs and the tables of docs/operations.md.
nb::list describe_operations() {
  nb::list records;
  for (const auto& [name, operation] : all_operations()) {
    nb::list rows, cases;
    for (const Parameter& parameter : operation.parameters) {
      if (parameter.kind == kRows) rows.append(from_text(parameter.name));
    }
    for (const auto& [given, type] : operation.returns.cases) {
      cases.append(nb::make_tuple(from_text(given), from_text(type)));
    }
    records.append(nb::make_tuple(from_text(name), from_text(operation.section), signature_of(operation, false),
                                  signature_of(operation, true), rows, from_text(operation.returns.type), cases,
                                  operation.summary, operation.example.expression, operation.example.result));
  }
  return records;
}

}  // namespace

void define_operations(nb::module_& module) {
  struct Definition {
    std::string name;
    std::string doc;
    PyMethodDef method;
    PyMethodDef plain_method;
  };
  // Functions point to these for as long as they live.
  static auto& definitions = *new std::deque<Definition>;
  // A C function learns which operation it is from `self`. Python shows and pickles it as a plain function only if
  // that is a module, so each gets a module that holds one pointer.
  static PyModuleDef holder{PyModuleDef_HEAD_INIT, "serrate", nullptr, sizeof(void*), {}, {}, {}, {}, {}};

  const nb::str package("serrate");
  const auto erased = [](auto* function) {
    return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
  };
  nb::dict operations;
  nb::dict plain_operations;
  for (const auto& [name, operation] : all_operations()) {
    // inspect.signature() reads the first line.
    Definition& defined = definitions.emplace_back(Definition{
        std::string(name),
        fmt::format("{}({})\n--\n\n{}\n\n>>> sr.to_list({})\n{}", name, fmt::join(signature_of(operation, false), ", "),
                    operation.summary, operation.example.expression, operation.example.result)});
    defined.method = {defined.name.c_str(), erased(call_operation), METH_FASTCALL | METH_KEYWORDS, defined.doc.c_str()};
    defined.plain_method = defined.method;
    defined.plain_method.ml_meth = erased(call_plainly);
    const nb::object self = checked(PyModule_Create(&holder));
    operation_in(self.ptr()) = &operation;
    // Python has these as methods of vectors and in serrate.random, and not at the top level.
    if (operation.section != "Vectors" && operation.section != "Random numbers") {
      operations[defined.name.c_str()] = checked(PyCFunction_NewEx(&defined.method, self.ptr(), package.ptr()));
    }
    plain_operations[defined.name.c_str()] =
        checked(PyCFunction_NewEx(&defined.plain_method, self.ptr(), package.ptr()));
  }
  module.attr("plain_operations") = plain_operations;
  module.attr("operations") = operations;
  module.def("describe_operations", describe_operations);
}

}  // namespace serrate::python
