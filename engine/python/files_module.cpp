// The module serrate._files.
#include <Python.h>

#include "cli/inputs.hpp"
#include "cli/progress_bar.hpp"
#include "io/formats/tasks.hpp"
#include "python/file_functions.hpp"

namespace serrate::python {
namespace {

FileFunctions functions{.set_interrupt_check = files::set_interrupt_check,
                        .wait_for_tasks = files::wait_for_tasks,
                        .open_parquet = open_parquet,
                        .open_arrow_ipc = open_arrow_ipc,
                        .any_opener = [] { return cli::opener_for("", std::make_shared<cli::ReadLog>()); },
                        .file_output = cli::file_output,
                        .create_parquet = create_parquet,
                        .create_arrow_ipc = create_arrow_ipc,
                        .write_text_file = write_text_file,
                        .progress_bar = []() -> std::function<void(const Progress&)> {
                          return [bar = std::make_shared<cli::ProgressBar>()](const Progress& progress) {
                            bar->show(progress);
                          };
                        }};

}  // namespace
}  // namespace serrate::python

PyMODINIT_FUNC PyInit__files() {
  using serrate::python::FileFunctions;
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "serrate._files"};
  PyObject* module = PyModule_Create(&definition);
  if (module == nullptr) return nullptr;
  PyObject* capsule = PyCapsule_New(&serrate::python::functions, FileFunctions::kCapsuleName, nullptr);
  if (PyModule_AddObjectRef(module, "functions", capsule) != 0) Py_CLEAR(module);
  Py_XDECREF(capsule);
  return module;
}
