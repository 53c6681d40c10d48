// The classes Histogram and Total, to which serrate/_histogram.py adds views, and the core of serrate/hist.
#include <serrate/hist.hpp>
#include <serrate/total.hpp>

#include "ops/histogram/bins.hpp"
#include "python/convert.hpp"

namespace serrate::python {
namespace {

template <class T>
nb::object ndarray_of(std::vector<T> items) {
  return from_host_buffer(host_buffer(std::move(items)));
}

template <class T>
std::vector<T> items_of(nb::handle ndarray) {
  const HostBuffer buffer = to_host_buffer(ndarray);
  if (buffer.dtype != host_buffer(std::vector<T>()).dtype)
    throw Error(ErrorKind::type, "a histogram's state is broken");
  const auto* first = static_cast<const T*>(buffer.data.get());
  return {first, first + buffer.length};
}

const Histogram& filled(const Histogram& histogram) {
  work([&histogram] { HistogramBins::fill({&histogram, 1}); });
  return histogram;
}

void define_total(nb::module_& module) {
  nb::class_<Total> type(module, "Total", nb::is_final(),
                         "An exact sum, from `total`. Totals add with +, to the same bits in any order, and float()\n"
                         "rounds one.");
  type.attr("__module__") = "serrate";
  type.def("__float__", [](const Total& self) { return work([&] { return self.value(); }); });
  type.def(
      "__add__", [](const Total& self, const Total& other) { return work([&] { return self + other; }); },
      nb::is_operator());
  type.def(
      "__eq__", [](const Total& self, const Total& other) { return work([&] { return self == other; }); },
      nb::is_operator());
  type.attr("__hash__") = nb::none();
  type.def("__getstate__", [](const Total& self) { return self.histogram(); });
  type.def("__setstate__", [](Total* self, const Histogram& sums) { new (self) Total(sums); });
  module.def(
      "total", [](nb::handle x) { return work([array = to_array(x)] { return total(array); }); }, nb::arg().none());
}

struct HistAxis {
  hist::Axis axis;
};

HistAxis checked_axis(hist::Axis axis) {
  hist::extent(axis);
  return {std::move(axis)};
}

void define_hist(nb::module_& module) {
  using std::int64_t;
  nb::class_<HistAxis>(module, "HistAxis", nb::is_final())
      .def_static("regular",
                  [](int64_t bins, double start, double stop, bool underflow, bool overflow) {
                    return checked_axis(hist::Regular{bins, start, stop, {underflow, overflow}});
                  })
      .def_static("variable",
                  [](const std::vector<double>& edges, bool underflow, bool overflow) {
                    return checked_axis(hist::Variable{edges, {underflow, overflow}});
                  })
      .def_static("integer",
                  [](int64_t start, int64_t stop, bool underflow, bool overflow) {
                    return checked_axis(hist::Integer{start, stop, {underflow, overflow}});
                  })
      .def_static("boolean", [] { return HistAxis{hist::Boolean()}; })
      .def_static("category", [](const nb::list& categories, bool overflow) {
        return HistAxis{hist::Category{to_value(categories).get<Value::List>(), overflow}};
      });
  module.def(
      "fill_hist",
      [](const nb::list& given_axes, const nb::list& given_values, nb::handle weight, int64_t cells) {
        std::vector<hist::Axis> axes;
        std::vector<Array> values;
        for (const nb::handle axis : given_axes) axes.push_back(nb::cast<const HistAxis&>(axis).axis);
        for (const nb::handle value : given_values) values.push_back(to_array(value));
        const hist::FillOptions options{weight.is_none() ? std::nullopt : std::optional(to_array(weight)), cells};
        return work([&] { return hist::fill(axes, values, options); });
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace

void define_histogram(nb::module_& module) {
  nb::class_<Histogram> type(
      module, "Histogram", nb::is_final(),
      "Counts, or exact sums of weights, per bin. Histograms with the same edges add with +, to\n"
      "the same bits in any order. Follows the UHI plotting protocol.");
  type.attr("__module__") = "serrate";
  type.def_prop_ro(
      "edges", [](const Histogram& self) { return ndarray_of(self.edges()); }, "One more than there are bins.");
  type.def_prop_ro("is_weighted", &Histogram::is_weighted, "Whether it was filled with weights.");
  type.def("_sums", [](const Histogram& self) {
    return self.is_weighted() ? ndarray_of(HistogramBins::sums_of(filled(self))) : ndarray_of(filled(self).state());
  });
  type.def("_squares", [](const Histogram& self) { return ndarray_of(HistogramBins::sums_of(filled(self), true)); });
  type.def(
      "__add__", [](const Histogram& self, const Histogram& other) { return work([&] { return self + other; }); },
      nb::is_operator());
  type.def(
      "__eq__", [](const Histogram& self, const Histogram& other) { return work([&] { return self == other; }); },
      nb::is_operator());
  type.attr("__hash__") = nb::none();
  type.def("__str__", [](const Histogram& self) { return to_string(filled(self)); });
  type.def("__getstate__", [](const Histogram& self) {
    return nb::make_tuple(ndarray_of(self.edges()), self.is_weighted(), ndarray_of(filled(self).state()));
  });
  type.def("__setstate__", [](Histogram* self, const nb::tuple& state) {
    if (state.size() != 3) throw Error(ErrorKind::type, "a histogram's state is broken");
    new (self) Histogram(
        Histogram::from_state(items_of<double>(state[0]), nb::cast<bool>(state[1]), items_of<std::int64_t>(state[2])));
  });
  types.histogram = type;
  define_total(module);
  define_hist(module);
}

}  // namespace serrate::python
