// The module serrate._core: its parts, then backends and results. The package around it has the public signatures.
#include "layout/datashape.hpp"
#include "python/convert.hpp"
#include "python/root/opener.hpp"
#include "runtime/device/running.hpp"

namespace serrate::python {
namespace {

void define_backends(nb::module_& module) {
  module.def("backends", [] {
    nb::list found;
    for (const PluginInfo& info : work([] { return backends(); })) {
      const std::string compiler = (info.compiles ? "; compiles kernels with " : "; interprets only: ") + info.compiler;
      found.append(nb::make_tuple(from_text(info.name), from_text(info.path), info.usable,
                                  from_text(info.compiler.empty() ? info.detail : info.detail + compiler),
                                  info.variants));
    }
    return found;
  });
  module.def("load_plugin", [](nb::handle name) { return work([path = to_text(name)] { return load_plugin(path); }); });
  module.def("backend_name",
             [](const std::optional<std::string>& name) { return work([&] { return backend_named(name).name(); }); });
  module.def("backend_of", [](nb::handle x) { return work([array = to_array(x)] { return array.backend().name(); }); });
  module.def("to_backend", [](nb::handle x, const std::string& name) {
    return from_array(work([&, array = to_array(x)] { return to_backend(array, name); }));
  });
  module.def("memory", [](const std::optional<std::string>& name, bool trim) {
    const MemoryUse use = work([&] {
      if (trim) backend_named(name).trim();
      return backend_named(name).memory();
    });
    return nb::make_tuple(use.in_use, use.peak, use.pooled);
  });
  module.def("activity", [] {
    nb::dict all;
    for (const Backend& backend : running_backends()) {
      const Activity done = backend.activity();
      nb::dict counters;
      for (const auto& [kernel, count] : done.launches) counters[kernel.c_str()] = count;
      all[backend.name().c_str()] = nb::make_tuple(counters, done.synchronizations, done.bytes_to_backend,
                                                   done.bytes_to_host, done.bytes_allocated);
    }
    return all;
  });
}

// Each array gives way to its materialized one, which may hold less, unless another thread has assigned to it
// meanwhile.
void materialize_in_place(const nb::list& leaves) {
  const Result given = to_object(leaves).to_result();
  const Result done = work([&] { return materialize(given); });
  const auto leaf = [](const Result& result, std::size_t k) -> const Array& {
    return std::get<Array>(std::get<Result::Items>(result.value).items.at(k).value);
  };
  for (std::size_t k = 0; k < leaves.size(); ++k) {
    Array* const held = held_array(leaves[k]);
    if (held != nullptr && &held->state() == &leaf(given, k).state()) *held = leaf(done, k);
  }
}

void define_results(nb::module_& module) {
  module.def("materialize", materialize_in_place);
  module.def(
      "digest", [](nb::handle x) { return work([result = to_object(x).to_result()] { return digest(result); }); },
      nb::arg().none());
  module.def("parse_type", [](nb::handle text) { return to_json(parse_datashape(to_text(text))); });
  module.def("run_query", [](nb::handle source, const nb::dict& given) {
    return from_result(work([text = to_text(source), inputs = to_arrays(given)] { return run_query(text, inputs); }));
  });
}

}  // namespace
}  // namespace serrate::python

NB_MODULE(_core, module) {
  using namespace serrate::python;
  // Arrays that are alive at exit are no fault.
  nb::set_leak_warnings(false);
  module.attr("version") = SERRATE_VERSION;
  define_errors(module);
  start_work(module);
  define_memory(module);
  define_arrays(module);
  define_behaviors(module);
  define_vectors(module);
  define_histogram(module);
  define_operations(module);
  define_interchange(module);
  define_arrow(module);
  define_dlpack(module);
  define_files(module);
  define_root(module);
  define_stream(module);
  define_corrections(module);
  define_backends(module);
  define_results(module);
  define_explain(module);
}
