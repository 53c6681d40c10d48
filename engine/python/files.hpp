// What the module's functions on files and its streams share.
#pragma once

#include <serrate/dataset.hpp>
#include <set>

#include "io/disk/disk.hpp"
#include "python/work.hpp"

namespace serrate::python {

/// Loads Arrow's libraries at the first call, so that importing serrate need not. Needs the GIL.
void load_arrow();

/// The same source, which tells sr.explain of the columns that are read.
std::shared_ptr<const ColumnSource> reporting(std::shared_ptr<const ColumnSource> source);

/// In Python each is a tuple of its path and its folders.
std::vector<DatasetFile> to_dataset_files(const nb::list& files);
nb::list from_dataset_files(const std::vector<DatasetFile>& files);

/// The files of a serrate._remote Store, whose names stand where paths would. Any thread may use it.
class RemoteFiles {
 public:
  /// Needs the GIL.
  explicit RemoteFiles(nb::handle store);

  bool has(const std::string& name) const { return names_.contains(name); }
  /// In that format, if one is given. It and its reads call Python, so of the pool's tasks only `nesting` ones may.
  OpenedFile open(const std::string& name, std::optional<FileFormat> format, const Backend& backend = {}) const;
  /// The same for a format that `open_input` reads.
  std::shared_ptr<const ColumnSource> open_with(
      const std::string& name,
      const std::function<std::shared_ptr<const ColumnSource>(const files::InputFile&)>& open_input) const;
  /// Calls `body`, which fetches from such an input outside a source's functions, so that Python's errors come out of
  /// it.
  static void passing_errors(const std::function<void()>& body);

 private:
  std::shared_ptr<PyObject> store_;
  std::set<std::string> names_;
};

void define_table_writing(nb::module_& module);

}  // namespace serrate::python
