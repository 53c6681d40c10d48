#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_writer.h>

#include "base/tasks.hpp"
#include "io/arrow/library/formats.hpp"
#include "io/arrow/library/leaves.hpp"
#include "io/arrow/library/table_writer.hpp"
#include "io/parquet/dictionary_choice.hpp"

namespace serrate::files {
namespace {

using Data = std::shared_ptr<arrow::ArrayData>;

/// Batches smaller than this join into one row group, in memory.
constexpr std::int64_t kHeldBytes = 8 << 20;
/// Bounds the memory of the groups that wait for their turn in the file.
constexpr int kMostGroupsAtOnce = 8;

void require_parquet_types(const arrow::FieldVector& fields) {
  for (const auto& field : fields) {
    const arrow::DataType& type = *field->type();
    if (arrow::is_union(type.id()) || (type.id() == arrow::Type::STRUCT && type.num_fields() == 0)) {
      const std::string what = type.id() == arrow::Type::STRUCT ? "a record with no fields" : "a union";
      throw Error(ErrorKind::type, "Parquet cannot hold " + what + "; an .arrow file can");
    }
    require_parquet_types(type.fields());
  }
}

/// Arrow writes a missing item into each list whose fixed size is 0. This makes those plain lists, which Parquet stores
/// in the same way.
Data without_empty_fixed_lists(const Data& given) {
  const auto type = storage_of(given->type);
  Data data = given->Copy();
  for (Data& child : data->child_data) child = without_empty_fixed_lists(child);
  if (type->id() == arrow::Type::FIXED_SIZE_LIST && static_cast<arrow::FixedSizeListType&>(*type).list_size() == 0) {
    data->type = arrow::list(type->field(0));
    const std::int64_t offset_bits = 32 * (data->offset + data->length + 1);
    data->buffers.push_back(check(arrow::AllocateEmptyBitmap(offset_bits)));
  }
  return data;
}

parquet::WriterProperties::Builder file_properties(const WriteOptions& options) {
  parquet::WriterProperties::Builder properties;
  const auto codec = compression_of(options, {"zstd", "uncompressed", "snappy", "gzip", "brotli", "lz4"});
  // Parquet's LZ4 has no frames.
  properties.compression(codec == arrow::Compression::LZ4_FRAME ? arrow::Compression::LZ4 : codec);
  properties.enable_page_checksum()->disable_write_page_index()->max_row_group_length(INT64_MAX);
  if (options.compression_level) properties.compression_level(*options.compression_level);
  if (options.data_page_size) {
    if (*options.data_page_size < 1) throw Error(ErrorKind::value, "data_page_size must be positive");
    properties.data_pagesize(*options.data_page_size);
  }
  if (options.data_page_v2) properties.data_page_version(parquet::ParquetDataPageVersion::V2);
  if (!options.statistics) properties.disable_statistics();
  if (!options.dictionary_encoding) properties.disable_dictionary();
  return properties;
}

/// One row group. It has an Arrow writer to itself, so that it has its own encodings and any thread can encode it. Of
/// the file that this writer makes, only the pages are let through.
class Group {
 public:
  Group(const arrow::Schema& schema, std::shared_ptr<parquet::WriterProperties> properties,
        std::shared_ptr<parquet::ArrowWriterProperties> types)
      : writer_(check(parquet::arrow::FileWriter::Open(schema, arrow::default_memory_pool(), gate_,
                                                       std::move(properties), std::move(types)))) {}
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group() { gate_->file = nullptr; }

  void begin_empty() { check(writer_->NewBufferedRowGroup()); }

  /// Encodes more rows, into memory.
  void hold(const arrow::RecordBatch& rows) { check(writer_->WriteRecordBatch(rows)); }

  /// Instead of that, encodes all rows straight into the file.
  void write(const arrow::RecordBatch& rows, FileStream& file) {
    gate_->file = &file;
    check(writer_->NewRowGroup());
    for (const auto& column : rows.columns()) check(writer_->WriteColumnChunk(*column));
  }

  /// Writes the remaining pages, and returns a footer with this group alone.
  std::shared_ptr<parquet::FileMetaData> finish(FileStream& file) {
    gate_->file = &file;
    // Beginning another is the only way to end a group without the footer.
    check(writer_->NewBufferedRowGroup());
    gate_->file = nullptr;
    check(writer_->Close());
    return writer_->metadata()->Subset({0});
  }

 private:
  struct Gate final : arrow::io::OutputStream {
    arrow::Status Write(const void* data, std::int64_t bytes) override {
      return file == nullptr ? arrow::Status::OK() : file->Write(data, bytes);
    }
    arrow::Result<std::int64_t> Tell() const override { return file == nullptr ? 0 : file->Tell(); }
    arrow::Status Close() override { return arrow::Status::OK(); }
    bool closed() const override { return false; }

    FileStream* file = nullptr;
  };

  std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

class ParquetFormat {
 public:
  ParquetFormat(const arrow::RecordBatch& first, std::shared_ptr<FileStream> stream, WriteOptions options)
      : schema_(first.schema()),
        stream_(std::move(stream)),
        options_(std::move(options)),
        limit_(group_limit(options_)) {
    require_parquet_types(schema_->fields());
    check(
        parquet::arrow::ToParquetSchema(schema_.get(), *file_properties(options_).build(), *types().build(), &leaves_));
    // A file of no rows gives the footer all but its groups. Only the stored schema keeps the fields' metadata and the
    // types that Parquet lacks.
    const auto empty = check(parquet::arrow::FileWriter::Open(
        *schema_, arrow::default_memory_pool(), check(arrow::io::BufferOutputStream::Create()),
        file_properties(options_).build(), types().store_schema()->build()));
    check(empty->Close());
    footer_ = empty->metadata();
    check(stream_->Write(parquet::kParquetMagic, sizeof parquet::kParquetMagic));
  }

  void write(const arrow::RecordBatch& given) {
    arrow::ArrayDataVector columns = given.column_data();
    for (Data& column : columns) column = without_empty_fixed_lists(column);
    const auto batch = arrow::RecordBatch::Make(given.schema(), given.num_rows(), std::move(columns));
    arrow::RecordBatchVector whole;
    for (std::int64_t row = 0; row < batch->num_rows();) {
      auto [count, bytes] = fitting_rows(given, row, limit_);
      if (bytes > kGroupBytes) {
        // Too large to be held, or to go without a look at the cancellation token.
        write_groups(std::exchange(whole, {}));
        write_groups({batch->Slice(row, count)});
      } else if (has_group_size(options_) || count == kGroupRows || bytes >= kHeldBytes) {
        whole.push_back(batch->Slice(row, count));
        if (std::ssize(whole) == std::min(ThreadCount::current(), kMostGroupsAtOnce))
          write_groups(std::exchange(whole, {}));
      } else {
        write_groups(std::exchange(whole, {}));
        if (held_.count == kGroupRows || held_.bytes >= kHeldBytes) finish_groups();
        count = std::min(count, kGroupRows - held_.count);
        const auto rows = batch->Slice(row, count);
        // The first rows speak for the group only if they are most of it.
        const bool is_most = 2 * count > kGroupRows || 2 * bytes > kHeldBytes;
        if (groups_.empty()) groups_.push_back(new_group(is_most ? rows.get() : nullptr));
        held_ = {held_.count + count, held_.bytes + bytes};
        groups_[0]->hold(*rows);
      }
      row += count;
    }
    write_groups(whole);
  }

  void close() {
    finish_groups();
    // Awkward cannot read a file with no group.
    if (footer_->num_row_groups() == 0) {
      groups_.push_back(new_group(nullptr));
      groups_[0]->begin_empty();
      finish_groups();
    }
    parquet::WriteFileMetaData(*footer_, stream_.get());
  }

 private:
  parquet::ArrowWriterProperties::Builder types() const {
    parquet::ArrowWriterProperties::Builder builder;
    if (!options_.compliant_nested) builder.disable_compliant_nested_types();
    return builder;
  }

  /// With a dictionary for every leaf, but those whose values in `rows`, if given, hardly repeat.
  std::unique_ptr<Group> new_group(const arrow::RecordBatch* rows) const {
    auto properties = file_properties(options_);
    const bool chooses = rows != nullptr && options_.dictionary_encoding;
    const std::vector<bool> is_varied = chooses ? leaves_that_hardly_repeat(*rows) : std::vector<bool>();
    for (int k = 0; k < leaves_->num_columns(); ++k) {
      const parquet::ColumnDescriptor& leaf = *leaves_->Column(k);
      const bool is_float =
          leaf.physical_type() == parquet::Type::FLOAT || leaf.physical_type() == parquet::Type::DOUBLE;
      if (options_.byte_stream_split && is_float) {
        properties.disable_dictionary(leaf.path())->encoding(leaf.path(), parquet::Encoding::BYTE_STREAM_SPLIT);
      } else if (std::ssize(is_varied) == leaves_->num_columns() && is_varied[k]) {
        properties.disable_dictionary(leaf.path());
      }
    }
    return std::make_unique<Group>(*schema_, properties.build(), types().build());
  }

  /// A group of each batch, after any that is held.
  void write_groups(const arrow::RecordBatchVector& batches) {
    if (batches.empty()) return;
    finish_groups();
    groups_.resize(batches.size());
    for_each_in_parallel(static_cast<int>(batches.size()), [&](int k) {
      groups_[k] = new_group(batches[k].get());
      if (k == 0) return groups_[k]->write(*batches[k], *stream_);
      groups_[k]->hold(*batches[k]);
    });
    finish_groups();
  }

  void finish_groups() {
    for (auto& group : groups_) {
      footer_->AppendRowGroups(*group->finish(*stream_));
      group.reset();
    }
    groups_.clear();
    held_ = {};
  }

  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<FileStream> stream_;
  WriteOptions options_;
  Rows limit_;
  std::shared_ptr<parquet::SchemaDescriptor> leaves_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  /// Those that are not yet in the file. Between calls that is at most one, which has the `held_` rows.
  std::vector<std::unique_ptr<Group>> groups_;
  Rows held_{};
};

}  // namespace

std::unique_ptr<TableWriter> create_parquet(const std::filesystem::path& path, const WriteOptions& options) {
  return trying_to("write", path.string(), [&] { return std::make_unique<Writer<ParquetFormat>>(path, options); });
}

}  // namespace serrate::files
