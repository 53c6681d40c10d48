// Writes Parquet and Arrow files.
#include <serrate/arrow_files.hpp>
#include <serrate/dataset.hpp>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "io/arrow/export.hpp"
#include "ops/call.hpp"
#include "python/files.hpp"
#include "python/settings.hpp"
#include "runtime/device/out_of_memory.hpp"

namespace serrate::python {
namespace {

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
  const auto add = [&](const Array& array, TableExporter& exporter, TableWriter& writer) {
    Call(format == FileFormat::arrow ? "to_feather" : "to_parquet", array).array();
    std::int64_t row = 0;
    do {
      const std::int64_t count = std::min(rows_at_once(options), array.length() - row);
      ArrowSchema schema{};
      ArrowArray table{};
      exporter.next(array[Range{row, row + count}], &schema, &table);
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
    TableExporter exporter(format == FileFormat::arrow ? Destination::arrow : Destination::parquet, layout, !has_more);
    until_written([&] {
      const auto writer =
          format == FileFormat::arrow ? create_arrow_ipc_with(path, options) : create_parquet_with(path, options);
      for (std::optional<Array> array = first; array; array = next()) add(*array, exporter, *writer);
      writer->commit();
    });
  };
  work([&] { with_all_memory(write); });
}

}  // namespace

void define_table_writing(nb::module_& module) {
  module.def("write_file", write_file, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace serrate::python
