// Parquet files, and the log of the columns that are read from them.
#include <chrono>
#include <mutex>
#include <serrate/io.hpp>
#include <serrate/operations.hpp>

#include "convert.hpp"
#include "file_functions.hpp"
#include "text.hpp"

namespace serrate::python {
namespace {

const FileFunctions& file_functions() {
  static const FileFunctions* functions = nullptr;
  if (functions == nullptr) {
    const nb::object capsule = nb::module_::import_("serrate._arrow_libraries").attr("file_functions")();
    functions = static_cast<const FileFunctions*>(nb::borrow<nb::capsule>(capsule).data(FileFunctions::kCapsuleName));
  }
  return *functions;
}

// Tells serrate._explain of each column, while it is listening.
std::atomic<int> listeners{0};

class ReportingSource final : public ColumnSource {
 public:
  explicit ReportingSource(std::shared_ptr<ColumnSource> source) : source_(std::move(source)) {}

  std::string name() const override { return source_->name(); }
  std::int64_t rows() const override { return source_->rows(); }
  void schema(ArrowSchema* schema) const override { source_->schema(schema); }
  std::int64_t cost(std::int64_t leaf) const override { return source_->cost(leaf); }
  bool has_empty_missing_lists() const override { return source_->has_empty_missing_lists(); }
  void read_ahead(std::span<const std::int64_t> leaves) const override { source_->read_ahead(leaves); }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    source_->read(leaf, schema, array);
    if (listeners == 0) return;
    std::string column;
    for (const ArrowSchema* node = schema; node->n_children > 0; node = node->children[0]) {
      if (std::string_view(node->format) == "+s")
        column += (column.empty() ? "" : ".") + printable(node->children[0]->name);
    }
    try {
      call_back(
          [&, bytes = cost(leaf)] { nb::module_::import_("serrate._explain").attr("note_column")(column, bytes); });
    } catch (...) {
      schema->release(schema);
      array->release(array);
      throw;
    }
  }

 private:
  std::shared_ptr<ColumnSource> source_;
};

}  // namespace

void define_files(nb::module_& module) {
  module.def("from_parquet", [](const nb::list& names, const std::optional<std::string>& backend) {
    std::vector<std::string> paths;
    for (const nb::handle name : names) paths.push_back(to_text(name));
    return from_array(work([&, open = file_functions().open_parquet] {
      std::vector<Array> parts;
      parts.reserve(paths.size());
      for (const std::string& path : paths) {
        parts.push_back(from_columns(std::make_shared<ReportingSource>(open(path)), backend_named(backend)));
      }
      return parts.size() == 1 ? parts[0] : concatenate(parts, 0, false);
    }));
  });
  module.def("to_parquet", [](nb::handle x, nb::handle name) {
    work([array = to_array(x), path = to_text(name), write = file_functions().write_parquet] {
      ArrowSchema schema{};
      ArrowArray table{};
      to_arrow(array, &schema, &table, true);
      write(path, &schema, &table);
    });
  });
  module.def("write_text", [](nb::handle text, nb::handle name) {
    work([bytes = to_text(text), path = to_text(name), write = file_functions().write_text_file] {
      write(path, bytes);
    });
  });
  module.def("listen_for_columns", [](bool listens) { listeners += listens ? 1 : -1; });
}

}  // namespace serrate::python
