// Reads Parquet and Arrow files, and reports the columns that are read.
#include "python/files.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <atomic>
#include <serrate/arrow_files.hpp>
#include <serrate/dataset.hpp>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "io/arrow/window.hpp"
#include "io/dataset/file_list.hpp"
#include "io/dataset/forwarding_source.hpp"
#include "io/dataset/partitions.hpp"
#include "io/dataset/whole.hpp"
#include "io/json/writer.hpp"
#include "ops/call.hpp"
#include "python/settings.hpp"

namespace serrate::python {
namespace {

// How many of serrate._explain's reports are open.
std::atomic<int> listeners{0};

class ReportingSource final : public ForwardingSource {
 public:
  using ForwardingSource::ForwardingSource;

  std::shared_ptr<ColumnSource> part(std::int64_t first, std::int64_t last) const override {
    const auto some = source().part(first, last);
    return some ? std::make_shared<ReportingSource>(some) : nullptr;
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    source().read(leaf, schema, array);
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
};

using Pieces = std::vector<Piece>;

const ColumnSource& source_of(const Piece& piece) { return *std::get<0>(piece.file); }

Pieces open_files(const std::vector<DatasetFile>& files, const RemoteFiles& remote, FileFormat format) {
  Pieces pieces;
  for (Value::Record& partition : partitions_of(files)) {
    const std::string& path = files[pieces.size()].path;
    const auto open_local = format == FileFormat::arrow ? open_arrow_ipc : open_parquet;
    pieces.push_back({reporting(remote.has(path) ? std::get<0>(remote.open(path, format)) : open_local(path)),
                      std::move(partition)});
  }
  return pieces;
}

// The groups are numbered through all the files.
Pieces pick_groups(const Pieces& files, const std::vector<std::int64_t>& chosen) {
  std::vector<std::pair<const Piece*, std::int64_t>> groups;
  for (const auto& file : files) {
    for (std::int64_t k = 0, count = std::ssize(source_of(file).groups()); k < count; ++k) {
      groups.emplace_back(&file, k);
    }
  }
  // For its type.
  if (chosen.empty()) return {{source_of(files[0]).part(0, 0), files[0].partition}};
  Pieces parts;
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
    parts.push_back({source_of(*file).part(start, start + static_cast<std::int64_t>(last - first)), file->partition});
  }
  return parts;
}

// The array, and the metadata of each file that it has rows of.
nb::tuple read_files(const nb::list& names, nb::handle store, FileFormat format, const nb::dict& given,
                     const std::optional<std::string>& backend) {
  load_arrow();
  std::optional<std::vector<std::int64_t>> row_groups;
  read_setting(given, "row_groups", row_groups);
  const auto [array, tables] = work([&, files = to_dataset_files(names), remote = RemoteFiles(store)] {
    Pieces pieces = open_files(files, remote, format);
    const bool picks_files = row_groups && pieces.size() > 1;
    const Content like =
        picks_files ? blank_like(join_files(pieces, backend_named(backend))).state().content : Content();
    if (row_groups) pieces = pick_groups(pieces, *row_groups);
    std::vector<std::unique_ptr<ArrowData>> schemas;
    for (const Piece& piece : pieces)
      source_of(piece).schema(&schemas.emplace_back(std::make_unique<ArrowData>())->schema);
    return std::pair(join_files(std::move(pieces), backend_named(backend), like), std::move(schemas));
  });
  nb::list metadata;
  for (const auto& table : tables) metadata.append(from_metadata(table->schema));
  return nb::make_tuple(from_array(array), metadata);
}

}  // namespace

std::vector<DatasetFile> to_dataset_files(const nb::list& files) {
  std::vector<DatasetFile> converted;
  for (const nb::handle file : files) converted.push_back({to_text(file[0]), to_text(file[1])});
  return converted;
}

nb::list from_dataset_files(const std::vector<DatasetFile>& files) {
  nb::list converted;
  for (const auto& [path, folders] : files) converted.append(nb::make_tuple(from_text(path), from_text(folders)));
  return converted;
}

void load_arrow() {
  static bool is_loaded = false;
  if (is_loaded) return;
  // The module's search path has it.
  if (::dlopen("libserrate_arrow_formats.so", RTLD_NOW) == nullptr) throw nb::import_error(::dlerror());
  wait_before_fork();
  is_loaded = true;
}

std::shared_ptr<const ColumnSource> reporting(std::shared_ptr<const ColumnSource> source) {
  check_cancelled();
  return std::make_shared<const ReportingSource>(std::move(source));
}

void define_files(nb::module_& module) {
  nb::enum_<FileFormat>(module, "Format")
      .value("parquet", FileFormat::parquet)
      .value("arrow", FileFormat::arrow)
      .value("json", FileFormat::json)
      .value("json_lines", FileFormat::json_lines);
  module.def("format_by_extension", [](nb::handle name) { return format_by_extension(to_text(name)); });
  module.def(
      "list_files",
      [](nb::handle name, std::optional<FileFormat> only) {
        const std::string path = to_text(name);
        const auto files = work([&] {
          std::vector<DatasetFile> all = find_files(path);
          std::erase_if(all, [&](const DatasetFile& file) {
            return file.path != path && only && format_in_folder(file.path).value_or(*only) != only;
          });
          return all;
        });
        const std::string kind = only == FileFormat::arrow ? "Arrow" : "Parquet";
        if (files.empty())
          throw Error(ErrorKind::io, "cannot read " + printable(path) + ": it has no " + kind + " file");
        return from_dataset_files(files);
      },
      nb::arg(), nb::arg().none());
  module.def("read_files", read_files);
  define_table_writing(module);
  module.def("write_json", [](nb::handle x, nb::handle name, const nb::dict& given) {
    work([array = to_array(x), path = to_text(name), options = json_write_options(given)] {
      const auto file = create_text_file(path);
      write_json(array, options, [&file](std::string_view text) { file->write(text); });
      file->commit();
    });
  });
  module.def("listen_for_columns", [](bool listens) { listeners += listens ? 1 : -1; });
}

}  // namespace serrate::python
