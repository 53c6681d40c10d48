// What serrate._files gives serrate._core. They are two modules so that importing serrate loads no Arrow library.
#pragma once

#include <serrate/arrow_files.hpp>
#include <serrate/stream.hpp>

#include "cli/outputs.hpp"

namespace serrate::python {

struct FileFunctions {
  static constexpr const char* kCapsuleName = "serrate._files.functions";

  void (*set_interrupt_check)(void (*)());
  void (*wait_for_tasks)();
  decltype(&serrate::open_parquet) open_parquet;
  decltype(&serrate::open_arrow_ipc) open_arrow_ipc;
  /// Opens any format that the program reads.
  FileOpener (*any_opener)();
  decltype(&cli::file_output) file_output;
  decltype(&serrate::create_parquet) create_parquet;
  decltype(&serrate::create_arrow_ipc) create_arrow_ipc;
  decltype(&serrate::write_text_file) write_text_file;
  /// A bar on standard error, which is erased with the last copy of the function.
  std::function<void(const Progress&)> (*progress_bar)();
};

/// Imports serrate._files at the first call. Needs the GIL.
const FileFunctions& file_functions();

/// The same source, which tells sr.explain of the columns that are read.
std::shared_ptr<const ColumnSource> reporting(std::shared_ptr<const ColumnSource> source);

}  // namespace serrate::python
