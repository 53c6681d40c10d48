// A Python function for each entry in the query language's table.
#include <fmt/format.h>

#include <array>
#include <deque>

#include "python/convert.hpp"
#include "python/summaries.hpp"
#include "query/functions.hpp"

namespace serrate::python {
namespace {

// Python tells a C function nothing of which function it is, so each needs an entry point of its own.
constexpr std::size_t kMostFunctions = 256;

// Awkward's keywords for what Serrate lacks pass while they have their defaults.
bool is_idle_keyword(const query::Function& function, const std::string& keyword, PyObject* value) {
  if (keyword != "highlevel" && keyword != "behavior" && keyword != "attrs") return false;
  if (value == (keyword == "highlevel" ? Py_True : Py_None)) return true;
  throw Error(ErrorKind::type,
              fmt::format("{}: Serrate has no layouts, behaviors or attributes, so {} must be left out", function.name,
                          keyword));
}

// NumPy has many spellings for each.
Object to_dtype(PyObject* dtype) {
  if (dtype == Py_None) return {Value()};
  static const nb::handle make_dtype = nb::object(nb::module_::import_("numpy").attr("dtype")).release();
  return to_object(make_dtype(nb::handle(dtype)).attr("name"));
}

// What `how` asks of unzip.
nb::object as_container(const query::Function& function, PyObject* how, nb::handle array, nb::object fields) {
  if (how == reinterpret_cast<PyObject*>(&PyTuple_Type)) return fields;
  if (how != reinterpret_cast<PyObject*>(&PyDict_Type)) {
    throw Error(ErrorKind::value, fmt::format("{}: how must be tuple or dict", function.name));
  }
  const std::vector<std::string> names = work([records = to_array(array)] { return records.fields(); });
  if (names.empty()) throw Error(ErrorKind::value, fmt::format("{}: a dict needs an array with fields", function.name));
  nb::dict dict;
  for (std::size_t k = 0; k < names.size(); ++k) dict[from_text(names[k])] = fields[k];
  return dict;
}

[[gnu::noinline]] PyObject* call_function(std::size_t entry, PyObject* const* arguments, Py_ssize_t positional,
                                          PyObject* names) {
  return guarded([&] {
    const query::Function& function = query::all_functions()[entry];
    const Py_ssize_t named = names == nullptr ? 0 : PyTuple_GET_SIZE(names);
    std::vector<Object> values;
    std::vector<std::string> keywords;
    PyObject* how = nullptr;
    values.reserve(positional + named);
    for (Py_ssize_t k = 0; k < positional; ++k) {
      values.push_back(k == 1 && function.name == "values_astype" ? to_dtype(arguments[k]) : to_object(arguments[k]));
    }
    for (Py_ssize_t k = 0; k < named; ++k) {
      std::string keyword = to_text(PyTuple_GET_ITEM(names, k));
      PyObject* const value = arguments[positional + k];
      if (keyword == "how" && function.name == "unzip") {
        how = value;
      } else if (!is_idle_keyword(function, keyword, value)) {
        values.push_back(keyword == "dtype" || keyword == "to" ? to_dtype(value) : to_object(value));
        keywords.push_back(std::move(keyword));
      }
    }
    const query::Arguments matched(function.name, function.signature, std::move(values), keywords);
    nb::object result = from_object(work([&] { return function.call(matched); }));
    if (how != nullptr) result = as_container(function, how, from_array(matched.array("array")), std::move(result));
    return result.release().ptr();
  });
}

template <std::size_t Entry>
PyObject* entry_point(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t positional, PyObject* names) {
  return call_function(Entry, arguments, positional, names);
}

template <std::size_t... Entries>
constexpr auto entry_points(std::index_sequence<Entries...> /*unused*/) {
  return std::array{entry_point<Entries>...};
}

}  // namespace

void define_operations(nb::module_& module) {
  struct Definition {
    std::string name;
    std::string doc;
    PyMethodDef method;
  };
  // Functions point to these for as long as they live.
  static auto& definitions = *new std::deque<Definition>;
  static constexpr auto kEntryPoints = entry_points(std::make_index_sequence<kMostFunctions>());

  const nb::str package("serrate");
  nb::dict operations;
  for (const query::Function& function : query::all_functions()) {
    const auto call = reinterpret_cast<void (*)()>(kEntryPoints.at(definitions.size()));
    // inspect.signature() reads the first line.
    Definition& defined = definitions.emplace_back(
        Definition{std::string(function.name),
                   fmt::format("{}({})\n--\n\n{}", function.name, function.signature, summary_of(function.name))});
    defined.method = {defined.name.c_str(), reinterpret_cast<PyCFunction>(call), METH_FASTCALL | METH_KEYWORDS,
                      defined.doc.c_str()};
    operations[defined.name.c_str()] = checked(PyCFunction_NewEx(&defined.method, module.ptr(), package.ptr()));
  }
  module.attr("operations") = operations;
}

}  // namespace serrate::python
