// Parquet and Arrow files, and the report of the columns that are read from them.
#include "python/files.hpp"

#include <fmt/format.h>

#include <atomic>
#include <serrate/arrow_files.hpp>
#include <serrate/dataset.hpp>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "io/arrow/export.hpp"
#include "io/arrow/window.hpp"
#include "io/dataset/join_rows.hpp"
#include "ops/call.hpp"
#include "python/settings.hpp"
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

using Sources = std::vector<std::shared_ptr<const ColumnSource>>;

Sources open_files(const std::vector<std::string>& paths, FileFormat format) {
  Sources sources;
  for (const std::string& path : paths) {
    sources.push_back(reporting(format == FileFormat::arrow ? open_arrow_ipc(path) : open_parquet(path)));
  }
  return sources;
}

// The groups are numbered through all the files.
Sources pick_groups(const Sources& files, const std::vector<std::int64_t>& chosen) {
  std::vector<std::pair<const ColumnSource*, std::int64_t>> groups;
  for (const auto& file : files) {
    for (std::int64_t k = 0, count = std::ssize(file->groups()); k < count; ++k) groups.emplace_back(file.get(), k);
  }
  // For its type.
  if (chosen.empty()) return {files[0]->part(0, 0)};
  Sources parts;
  for (std::size_t first = 0, last = 1; first < chosen.size(); first = last++) {
    if (chosen[first] < 0 || chosen[first] >= std::ssize(groups)) {
      throw Error(ErrorKind::value, fmt::format("from_parquet: there is no row group {} among {}", chosen[first],
                                                counted(std::ssize(groups), "row group")));
    }
    // Neighbours in one file are read together, and so in parallel.
    const auto [file, start] = groups[chosen[first]];
    const auto continues = [&, in = file](std::int64_t next, std::int64_t previous) {
      return next == previous + 1 && next < std::ssize(groups) && groups[next].first == in;
    };
    while (last < chosen.size() && continues(chosen[last], chosen[last - 1])) ++last;
    parts.push_back(file->part(start, start + static_cast<std::int64_t>(last - first)));
  }
  return parts;
}

// The array, and the metadata of each file that it has rows of.
nb::tuple read_files(const nb::list& names, FileFormat format, const nb::dict& given,
                     const std::optional<std::string>& backend) {
  load_arrow();
  std::optional<std::vector<std::int64_t>> row_groups;
  read_setting(given, "row_groups", row_groups);
  const auto [array, tables] = work([&, paths = to_texts(names)] {
    const Sources files = open_files(paths, format);
    std::vector<Array> parts;
    std::vector<std::unique_ptr<ArrowData>> schemas;
    for (const auto& source : row_groups ? pick_groups(files, *row_groups) : files) {
      parts.push_back(from_columns(source, backend_named(backend)));
      source->schema(&schemas.emplace_back(std::make_unique<ArrowData>())->schema);
    }
    return std::pair(join_rows(parts), std::move(schemas));
  });
  nb::list metadata;
  for (const auto& table : tables) metadata.append(from_metadata(table->schema));
  return nb::make_tuple(from_array(array), metadata);
}

WriteOptions write_options(const nb::dict& given, FileFormat format) {
  WriteOptions options;
  read_setting(given, "compression", options.compression);
  read_setting(given, "compression_level", options.compression_level);
  read_setting(given, format == FileFormat::arrow ? "chunksize" : "row_group_size", options.group_rows);
  read_setting(given, "row_group_bytes", options.group_bytes);
  read_setting(given, "data_page_size", options.data_page_size);
  read_setting(given, "data_page_v2", options.data_page_v2);
  read_setting(given, "parquet_metadata_statistics", options.statistics);
  read_setting(given, "parquet_dictionary_encoding", options.dictionary_encoding);
  read_setting(given, "parquet_byte_stream_split", options.byte_stream_split);
  read_setting(given, "parquet_compliant_nested", options.compliant_nested);
  return options;
}

// A whole number of row groups at a time, so that a virtual array is never computed whole. How many rows fill a group
// of some bytes is not known beforehand.
std::int64_t rows_at_once(const WriteOptions& options) {
  constexpr std::int64_t kRows = 1 << 20;
  const std::int64_t group = std::max<std::int64_t>(options.group_rows.value_or(1), 1);
  return options.group_bytes ? INT64_MAX : std::max(group, kRows / group * group);
}

// Writes `x`, and then what `more` returns until that is None, if it is a function.
void write_file(nb::handle x, nb::handle more, FileFormat format, nb::handle name, const nb::dict& given) {
  load_arrow();
  const Array first = to_array(x);
  const std::string path = to_text(name);
  const WriteOptions options = write_options(given, format);
  const ArrowOptions layout = arrow_options(given);
  const bool has_more = !more.is_none();
  const auto add = [&](const Array& array, TableWriter& writer) {
    Call(format == FileFormat::arrow ? "to_feather" : "to_parquet", array).array();
    // All batches have one schema, which must allow for the arrays still to come.
    const bool allows_missing_rows = has_more || has_missing_table_rows(array);
    std::int64_t row = 0;
    do {
      const std::int64_t count = std::min(rows_at_once(options), array.length() - row);
      ArrowSchema schema{};
      ArrowArray table{};
      export_table(array[Range{row, row + count}], allows_missing_rows, &schema, &table, layout);
      writer.write(&schema, &table);
      check_cancelled();
      row += count;
    } while (row < array.length());
  };
  bool has_taken = false;
  const auto next = [&] {
    std::optional<Array> array;
    if (!has_more) return array;
    has_taken = true;
    call_back([&] {
      if (const nb::object item = call_patiently(more); !item.is_none()) array = to_array(item);
    });
    return array;
  };
  const auto write = [&] {
    if (has_taken) {
      throw Error(ErrorKind::io, "cannot write " + quote(path) +
                                     ": a signal or a lack of memory stopped it, and an iterator cannot start again");
    }
    const auto writer =
        format == FileFormat::arrow ? create_arrow_ipc_with(path, options) : create_parquet_with(path, options);
    for (std::optional<Array> array = first; array; array = next()) add(*array, *writer);
    writer->commit();
  };
  work([&] { with_all_memory(write); });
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
  module.def("read_files", read_files);
  module.def("write_file", write_file, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def("write_json", [](nb::handle x, nb::handle name, const nb::dict& given) {
    work([array = to_array(x), path = to_text(name), options = json_write_options(given)] {
      write_text_file(path, to_json(array, options));
    });
  });
  module.def("listen_for_columns", [](bool listens) { listeners += listens ? 1 : -1; });
}

}  // namespace serrate::python
