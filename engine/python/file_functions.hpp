// What serrate._files gives serrate._core. They are two modules so that importing serrate loads no Arrow library.
#pragma once

#include <serrate/arrow_files.hpp>

namespace serrate::python {

struct FileFunctions {
  static constexpr const char* kCapsuleName = "serrate._files.functions";

  decltype(&serrate::open_parquet) open_parquet;
  decltype(&serrate::write_parquet) write_parquet;
  decltype(&serrate::write_text_file) write_text_file;
};

}  // namespace serrate::python
