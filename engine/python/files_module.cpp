// The module serrate._files.
#include <Python.h>

#include "file_functions.hpp"

PyMODINIT_FUNC PyInit__files() {
  using serrate::python::FileFunctions;
  static FileFunctions functions{serrate::open_parquet, serrate::write_parquet, serrate::write_text_file};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "serrate._files"};
  PyObject* module = PyModule_Create(&definition);
  if (module == nullptr) return nullptr;
  PyObject* capsule = PyCapsule_New(&functions, FileFunctions::kCapsuleName, nullptr);
  if (PyModule_AddObjectRef(module, "functions", capsule) != 0) Py_CLEAR(module);
  Py_XDECREF(capsule);
  return module;
}
