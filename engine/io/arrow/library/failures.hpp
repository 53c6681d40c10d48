#pragma once

#include <arrow/buffer.h>
#include <arrow/result.h>
#include <arrow/util/io_util.h>
#include <parquet/exception.h>
#include <serrate/error.hpp>

#include <cstring>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include "io/disk/disk.hpp"
#include "io/disk/naming_path.hpp"

/// Turns Arrow's statuses and exceptions into one Error that names the file.
namespace serrate::files {

inline void check(const arrow::Status& status) {
  if (status.ok()) return;
  // Arrow's message names the size. Parquet's reader passes it on as text alone.
  if (status.IsOutOfMemory()) throw Error(ErrorKind::memory, "out of memory: " + status.message());
  if (status.message().starts_with("Out of memory")) throw Error(ErrorKind::memory, status.message());
  if (const int number = arrow::internal::ErrnoFromStatus(status)) {
    throw std::runtime_error(std::generic_category().message(number));
  }
  // Later lines hold Arrow's own source positions.
  throw std::runtime_error(status.message().substr(0, status.message().find('\n')));
}

template <class Value>
Value check(arrow::Result<Value> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

/// naming_path(), for work that calls Arrow.
template <class Work>
auto trying_to(const char* verb, const std::string& path, const Work& work) {
  return naming_path(verb, path, [&] {
    try {
      return work();
    } catch (const parquet::ParquetStatusException& error) {
      if (error.status().IsOutOfMemory()) throw Error(ErrorKind::memory, error.what());
      throw std::runtime_error(error.status().message());
    } catch (const parquet::ParquetException& error) {
      // It keeps only the text of an exception from within a footer or a page's header.
      const std::string text(error.what(), std::strcspn(error.what(), "\n"));
      if (text.ends_with(": std::bad_alloc")) throw std::bad_alloc();
      throw std::runtime_error(text);
    }
  });
}

/// Runs `work` and returns its result, provided that the file is unchanged both before and after.
template <class Work>
auto reading(const InputFile& file, const Work& work) {
  return trying_to("read", file.name(), [&] {
    file.check_unchanged();
    try {
      auto result = work();
      file.check_unchanged();
      return result;
    } catch (...) {
      // A change is a better explanation than the decoding error that it caused.
      file.check_unchanged();
      throw;
    }
  });
}

}  // namespace serrate::files
