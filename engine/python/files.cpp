// Parquet and Arrow files, and the report of the columns that are read from them.
#include "python/files.hpp"

#include <atomic>
#include <serrate/arrow_files.hpp>
#include <serrate/dataset.hpp>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "io/arrow/export.hpp"
#include "io/dataset/join_rows.hpp"
#include "ops/call.hpp"
#include "python/convert.hpp"
#include "runtime/device/out_of_memory.hpp"

namespace serrate::python {
namespace {

// How many of serrate._explain's reports are open.
std::atomic<int> listeners{0};

class ReportingSource final : public ColumnSource {
 public:
  explicit ReportingSource(std::shared_ptr<const ColumnSource> source) : source_(std::move(source)) {}

  std::string name() const override { return source_->name(); }
  std::int64_t rows() const override { return source_->rows(); }
  std::vector<std::int64_t> groups() const override { return source_->groups(); }
  std::int64_t cost(std::int64_t leaf) const override { return source_->cost(leaf); }
  void schema(ArrowSchema* schema) const override { source_->schema(schema); }
  void read_ahead(std::span<const std::int64_t> leaves) const override { source_->read_ahead(leaves); }
  void use_threads(int count) const override { source_->use_threads(count); }
  bool has_empty_missing_lists() const override { return source_->has_empty_missing_lists(); }

  std::shared_ptr<ColumnSource> part(std::int64_t first, std::int64_t last) const override {
    const auto some = source_->part(first, last);
    return some ? std::make_shared<ReportingSource>(some) : nullptr;
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    source_->read(leaf, schema, array);
    if (listeners == 0) return;
    try {
      call_back([column = path_to_leaf(schema), bytes = cost(leaf)] {
        nb::module_::import_("serrate._explain").attr("note_column")(column, bytes);
      });
    } catch (...) {
      schema->release(schema);
      array->release(array);
      throw;
    }
  }

 private:
  static std::string path_to_leaf(const ArrowSchema* node) {
    std::string path;
    for (; node->n_children > 0; node = node->children[0]) {
      if (std::string_view(node->format) == "+s")
        path += (path.empty() ? "" : ".") + printable(node->children[0]->name);
    }
    return path;
  }

  std::shared_ptr<const ColumnSource> source_;
};

// A few row groups at a time, so that a virtual array is never computed whole.
void write_in_groups(const Array& array, TableWriter& writer) {
  constexpr std::int64_t kGroupRows = 1 << 20;
  const bool has_missing_rows = has_missing_table_rows(array);
  const std::int64_t length = array.length();
  for (std::int64_t first = 0; first == 0 || first < length; first += kGroupRows) {
    ArrowSchema schema{};
    ArrowArray table{};
    export_table(array[Range{first, first + kGroupRows}], has_missing_rows, &schema, &table);
    writer.write(&schema, &table);
    check_cancelled();
  }
  writer.commit();
}

}  // namespace

void load_arrow() {
  static bool is_loaded = false;
  if (is_loaded) return;
  nb::module_::import_("serrate._arrow_libraries").attr("load")();
  wait_before_fork();
  is_loaded = true;
}

std::shared_ptr<const ColumnSource> reporting(std::shared_ptr<const ColumnSource> source) {
  check_cancelled();
  return std::make_shared<const ReportingSource>(std::move(source));
}

void define_files(nb::module_& module) {
  nb::enum_<FileFormat>(module, "Format").value("parquet", FileFormat::parquet).value("arrow", FileFormat::arrow);
  module.def(
      "list_files",
      [](nb::handle name, std::optional<FileFormat> only) {
        nb::list files;
        const std::string path = to_text(name);
        for (const std::string& file : work([&] { return list_files(path); })) {
          if (file == path || !only || format_by_extension(file).value_or(*only) == only) files.append(from_text(file));
        }
        const std::string kind = only == FileFormat::arrow ? "Arrow" : "Parquet";
        if (files.empty())
          throw Error(ErrorKind::io, "cannot read " + printable(path) + ": it has no " + kind + " file");
        return files;
      },
      nb::arg(), nb::arg().none());
  module.def("read_files", [](const nb::list& names, FileFormat format, const std::optional<std::string>& backend) {
    load_arrow();
    const auto open = format == FileFormat::arrow ? open_arrow_ipc : open_parquet;
    return from_array(work([&, paths = to_texts(names)] {
      std::vector<Array> parts;
      parts.reserve(paths.size());
      for (const std::string& path : paths)
        parts.push_back(from_columns(reporting(open(path)), backend_named(backend)));
      return join_rows(parts);
    }));
  });
  module.def("write_file", [](nb::handle x, FileFormat format, nb::handle name) {
    load_arrow();
    const auto create = format == FileFormat::arrow ? create_arrow_ipc : create_parquet;
    work([&, array = to_array(x), path = to_text(name)] {
      Call(format == FileFormat::arrow ? "to_feather" : "to_parquet", array).array();
      with_all_memory([&] { write_in_groups(array, *create(path)); });
    });
  });
  module.def("write_json", [](nb::handle x, bool lines, nb::handle name) {
    work([&, array = to_array(x), path = to_text(name)] { write_text_file(path, to_json(array, lines)); });
  });
  module.def("listen_for_columns", [](bool listens) { listeners += listens ? 1 : -1; });
}

}  // namespace serrate::python
