// What serrate.vectors calls.
#include <serrate/vectors.hpp>

#include "python/convert.hpp"

namespace serrate::python {
namespace {

std::vector<Array> each_as_array(const nb::tuple& given) {
  std::vector<Array> arrays;
  for (const nb::handle item : given) arrays.push_back(to_array(item));
  return arrays;
}

}  // namespace

void define_vectors(nb::module_& module) {
  module.def("vector_property", [](nb::handle v, const std::string& name) {
    return from_array(work([&, array = to_array(v)] { return vectors::property(array, name); }));
  });
  module.def("vector_method", [](const std::string& name, const nb::tuple& arguments) {
    return from_array(work([&, arrays = each_as_array(arguments)] { return vectors::method(name, arrays); }));
  });
  module.def("vector_overload", [](const std::string& ufunc, const nb::tuple& operands) {
    const auto result = work([&, arrays = each_as_array(operands)] { return vectors::overload(ufunc, arrays); });
    return result ? from_array(*result) : nb::borrow(Py_NotImplemented);
  });
  module.def("vector_in_coordinates", [](nb::handle v, const std::vector<std::string>& names, const nb::tuple& added) {
    return from_array(work([&, array = to_array(v), values = each_as_array(added)] {
      return vectors::in_coordinates(array, names, values);
    }));
  });
  module.def("vector_sum", [](nb::handle v, Axis axis, bool keepdims, bool masks) {
    return from_array(work([&, array = to_array(v)] { return vectors::vector_sum(array, {axis, keepdims, masks}); }));
  });
  // The candidates, the distances, and perhaps a threshold.
  module.def("vector_least_distant", [](const nb::tuple& arguments) {
    const vectors::Nearest found = work([arrays = each_as_array(arguments)] {
      return vectors::least_distant(arrays.at(0), arrays.at(1),
                                    arrays.size() > 2 ? std::optional(arrays[2]) : std::nullopt);
    });
    return nb::make_tuple(from_array(found.item), from_array(found.distance));
  });
}

}  // namespace serrate::python
