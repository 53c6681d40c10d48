// Puts the engine's work down to lines of Python. serrate/_explain.py has the report.
#include "python/explain.hpp"

#include "python/convert.hpp"
#include "runtime/graph/backlog.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/plan/profile.hpp"

namespace serrate::python {
namespace {

// Finding a line takes longer than a small operation, so the latest places of calls are cached.
constexpr std::size_t kCachedCallSites = 512;

struct CallSite {
  nb::object code;
  int instruction = 0;
  /// Null inside the package.
  std::shared_ptr<const SourceLine> line;
};

std::shared_ptr<const SourceLine> line_of(nb::handle frame, const nb::object& code) {
  const nb::object globals = frame.attr("f_globals");
  PyObject* const package = PyDict_GetItemString(globals.ptr(), "__package__");
  const std::string name = package != nullptr && PyUnicode_Check(package) ? to_text(package) : "";
  if (name == "serrate" || name.starts_with("serrate.")) return nullptr;
  const nb::object file = checked(PyUnicode_EncodeFSDefault(code.attr("co_filename").ptr()));
  const int number = PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()));
  return std::make_shared<const SourceLine>(SourceLine{PyBytes_AsString(file.ptr()), number});
}

class Recording {
 public:
  void fill_histograms() const {
    work([this] { fill_waiting(first_id_); });
  }

  /// Returns the lines, and the same as a table.
  nb::tuple finish() const {
    std::vector<LineCost> costs = profile_.lines();
    const nb::object read_line = nb::module_::import_("serrate._remote._failures").attr("public_line");
    nb::list lines;
    for (LineCost& cost : costs) {
      auto& [file, number, text] = cost.line;
      const nb::object name = checked(PyUnicode_DecodeFSDefault(file.c_str()));
      if (text.empty()) text = to_text(read_line(name, number));
      nb::dict launches;
      for (const auto& [kernel, count] : cost.launches) launches[kernel.c_str()] = count;
      lines.append(nb::make_tuple(name, number, from_text(text), launches, cost.bytes_loaded, cost.bytes_allocated,
                                  cost.seconds));
    }
    return nb::make_tuple(lines, from_text(costs.empty() ? "" : to_string(costs)));
  }

 private:
  Profile profile_;
  std::uint64_t first_id_ = Node::latest_id();
};

}  // namespace

std::shared_ptr<const SourceLine> calling_line() {
  // Never destroyed, since that would be after the interpreter.
  static auto& sites = *new std::array<CallSite, kCachedCallSites>;
  for (nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame())); frame && !frame.is_none();) {
    const nb::object code =
        nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(reinterpret_cast<PyFrameObject*>(frame.ptr()))));
    const int instruction = nb::cast<int>(frame.attr("f_lasti"));
    CallSite& site = sites[(reinterpret_cast<std::uintptr_t>(code.ptr()) / 16 + instruction / 2) % sites.size()];
    if (!site.code.is(code) || site.instruction != instruction) {
      CallSite found{code, instruction, line_of(frame, code)};
      std::swap(site, found);
    }
    if (site.line) return site.line;
    frame = frame.attr("f_back");
  }
  return nullptr;
}

void define_explain(nb::module_& module) {
  nb::class_<Recording>(module, "Recording", nb::is_final())
      .def(nb::init<>())
      .def("fill_histograms", &Recording::fill_histograms)
      .def("finish", &Recording::finish);
  module.def(
      "plan",
      [](nb::handle x) { return from_text(work([result = to_object(x).to_result()] { return plan(result); })); },
      nb::arg().none());
}

}  // namespace serrate::python
