// The engine's side of serrate/corrections.py, which has the public classes.
#include <nanobind/stl/map.h>

#include <serrate/corrections.hpp>

#include "base/text.hpp"
#include "python/convert.hpp"

namespace serrate::python {
namespace {

nb::tuple variable_fields(const Correction::Variable& variable) {
  return nb::make_tuple(variable.name, variable.type, variable.description);
}

// A scalar becomes Python's own float, bool or None, as in correctionlib.
nb::object array_or_plain(const Array& result) {
  return result.is_scalar() ? from_value(work([&result] { return result.to_list(); })) : from_array(result);
}

template <class Parsed>
Parsed parsed_from(const nb::bytes& bytes, nb::handle name) {
  return work([text = std::string_view(bytes.c_str(), bytes.size()), label = to_text(name)] {
    return Parsed::from_string(text, label);
  });
}

}  // namespace

void define_corrections(nb::module_& module) {
  nb::class_<Correction>(module, "Correction")
      .def_prop_ro("name", &Correction::name)
      .def_prop_ro("description", &Correction::description)
      .def_prop_ro("version", &Correction::version)
      .def_prop_ro("output", [](const Correction& self) { return variable_fields(self.output()); })
      .def_prop_ro("inputs",
                   [](const Correction& self) {
                     nb::list inputs;
                     for (const Correction::Variable& input : self.inputs()) inputs.append(variable_fields(input));
                     return inputs;
                   })
      .def("evaluate", [](const Correction& self, const nb::tuple& given) {
        std::vector<Array> arguments;
        for (const nb::handle argument : given) arguments.push_back(to_array(argument));
        return array_or_plain(work([&] { return self.evaluate(arguments); }));
      });
  module.def("read_corrections", [](const nb::bytes& bytes, nb::handle name) {
    const auto set = parsed_from<CorrectionSet>(bytes, name);
    return nb::make_tuple(set.description(), CorrectionSet::Corrections(set.corrections()),
                          CorrectionSet::Corrections(set.compound()));
  });
  module.def("not_among", [](nb::handle name, const nb::list& names) {
    return from_text(not_among(to_text(name), to_texts(names)));
  });

  nb::class_<LumiMask>(module, "LumiMask").def("contains", [](const LumiMask& self, const nb::tuple& pair) {
    return array_or_plain(
        work([&self, runs = to_array(pair[0]), lumis = to_array(pair[1])] { return self(runs, lumis); }));
  });
  module.def("read_lumi_mask", parsed_from<LumiMask>);
}

}  // namespace serrate::python
