#include <arrow/array.h>
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <serrate/arrow_files.hpp>

#include "failures.hpp"
#include "leaves.hpp"

namespace serrate {
namespace files {
namespace {

/// Small enough that a large file decodes on many cores, large enough that the footer stays small.
constexpr std::int64_t rows_per_row_group = 1 << 18;

/// Row groups smaller than this are decoded together, since each task sets up its own decoders.
constexpr std::int64_t values_per_task = 1 << 16;

/// Opens the file for each read, so that a reader can be kept without holding a descriptor. Building a reader takes
/// time in proportion to the number of columns.
class Reopening final : public arrow::io::RandomAccessFile {
 public:
  explicit Reopening(const InputFile& file) : file_(file) {}

  arrow::Result<std::int64_t> GetSize() override { return file_.size(); }
  arrow::Result<std::int64_t> ReadAt(std::int64_t position, std::int64_t bytes, void* out) override {
    return open()->ReadAt(position, bytes, out);
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(std::int64_t position, std::int64_t bytes) override {
    return open()->ReadAt(position, bytes);
  }

  // Parquet reads only at positions.
  arrow::Result<std::int64_t> Read(std::int64_t, void*) override { return no_position(); }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t) override { return no_position(); }
  arrow::Result<std::int64_t> Tell() const override { return no_position(); }
  arrow::Status Seek(std::int64_t) override { return no_position(); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  static arrow::Status no_position() { return arrow::Status::NotImplemented("the file has no current position"); }
  std::shared_ptr<arrow::io::ReadableFile> open() const {
    return check(arrow::io::ReadableFile::Open(file_.open().duplicate()));
  }

  const InputFile& file_;
};

class ParquetSource final : public ColumnSource {
 public:
  explicit ParquetSource(const std::filesystem::path& path)
      : file_(path, "PAR1", "a Parquet file"), leaves_(*read_footer()) {}

  std::string name() const override { return file_.name(); }

  std::int64_t rows() const override { return rows_; }

  bool has_empty_missing_lists() const override { return true; }

  void schema(ArrowSchema* schema) const override {
    trying_to("read", name(), [&] { check(arrow::ExportSchema(*schema_, schema)); });
  }

  std::int64_t cost(std::int64_t leaf) const override {
    return trying_to("read", name(), [&] {
      leaves_.path(leaf);
      std::int64_t bytes = 0;
      for (int group = 0; group < footer_->num_row_groups(); ++group) {
        bytes += footer_->RowGroup(group)->ColumnChunk(static_cast<int>(leaf))->total_compressed_size();
      }
      return bytes;
    });
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const auto batch = reading(file_, [&] { return read_leaf(leaf); });
    trying_to("read", name(), [&] { check(arrow::ExportRecordBatch(*batch, array, schema)); });
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> open_reader() const {
    parquet::ReaderProperties file_properties;
    file_properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    // Buffering ahead hides a network's latency, and keeps state that tasks cannot share.
    properties.set_pre_buffer(false);
    properties.set_list_type(arrow::Type::LARGE_LIST);
    properties.set_binary_type(arrow::Type::LARGE_BINARY);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(std::make_shared<Reopening>(file_), file_properties));
    const auto footer = builder.raw_reader()->metadata();
    auto reader = builder.properties(properties)->Build();
    const auto notes = std::const_pointer_cast<arrow::KeyValueMetadata>(footer->key_value_metadata());
    if (reader.ok() || !notes || !notes->Delete("ARROW:schema").ok()) return check(std::move(reader));
    // One type that Arrow lacks, such as Polars's Int128, spoils the whole stored schema. Parquet's own types remain.
    check(builder.Open(std::make_shared<Reopening>(file_), file_properties, footer));
    return check(builder.Build());
  }

  std::shared_ptr<arrow::Schema> read_footer() {
    reader_ = open_reader();
    footer_ = reader_->parquet_reader()->metadata();
    check(reader_->GetSchema(&schema_));
    for (int group = 0; group < footer_->num_row_groups(); ++group) rows_ += footer_->RowGroup(group)->num_rows();
    if (rows_ < 0 || rows_ != footer_->num_rows()) throw std::runtime_error("its footer's row counts disagree");
    return schema_;
  }

  /// Consecutive row groups, in runs that are each worth a task.
  std::vector<std::vector<int>> plan_tasks(int leaf) const {
    std::vector<std::vector<int>> tasks;
    std::int64_t values = values_per_task;
    for (int group = 0; group < footer_->num_row_groups(); ++group) {
      const auto row_group = footer_->RowGroup(group);
      if (row_group->num_rows() == 0) continue;
      if (values >= values_per_task) {
        tasks.emplace_back();
        values = 0;
      }
      tasks.back().push_back(group);
      // Arrow cannot read a nested dictionary across row groups, each of which has its own.
      values += has_dictionary(leaf) ? values_per_task : row_group->ColumnChunk(leaf)->num_values();
    }
    return tasks;
  }

  bool has_dictionary(int leaf) const {
    const arrow::FieldVector* fields = &schema_->fields();
    for (const int child : leaves_.path(leaf)) {
      if (child >= std::ssize(*fields)) break;
      const auto& type = (*fields)[child]->type();
      if (type->id() == arrow::Type::DICTIONARY) return true;
      fields = &type->fields();
    }
    return false;
  }

  std::shared_ptr<arrow::RecordBatch> read_leaf(std::int64_t leaf) const {
    const LeafPath& path = leaves_.path(leaf);
    const std::vector<int> columns{static_cast<int>(leaf)};
    const auto tasks = plan_tasks(columns[0]);
    std::vector<std::shared_ptr<arrow::Table>> tables(tasks.size());
    for_each_in_parallel(static_cast<int>(tasks.size()),
                         [&](int task) { tables[task] = check(reader_->ReadRowGroups(tasks[task], columns)); });
    arrow::ArrayVector chunks;
    for (const auto& table : tables) {
      if (table->num_columns() != 1) throw std::runtime_error("leaf " + std::to_string(leaf) + " cannot be read alone");
      for (const auto& chunk : table->column(0)->chunks()) chunks.push_back(chunk);
    }
    auto batch = join_leaf(*schema_->field(path[0]), chunks, path);
    if (batch->num_rows() != rows_) throw std::runtime_error("a column and the footer disagree on the number of rows");
    return batch;
  }

  InputFile file_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::shared_ptr<arrow::Schema> schema_;
  std::int64_t rows_ = 0;
  Leaves leaves_;
};

}  // namespace
}  // namespace files

std::shared_ptr<ColumnSource> open_parquet(const std::filesystem::path& path) {
  return files::trying_to("read", path.string(), [&] { return std::make_shared<files::ParquetSource>(path); });
}

void write_parquet(const std::filesystem::path& path, ArrowSchema* schema, ArrowArray* array) {
  using files::check;
  files::trying_to("write", path.string(), [&] {
    const auto batch = files::import_batch(schema, array);
    const auto table = check(arrow::Table::FromRecordBatches({batch}));
    parquet::WriterProperties::Builder properties;
    properties.compression(arrow::Compression::ZSTD)->enable_page_checksum();
    // Only the stored schema keeps the fields' metadata and the types that Parquet lacks.
    const auto arrow_properties = parquet::ArrowWriterProperties::Builder().store_schema()->build();

    files::OutputFile file(path);
    const auto stream = check(arrow::io::FileOutputStream::Open(file.descriptor().duplicate()));
    check(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), stream, files::rows_per_row_group,
                                     properties.build(), arrow_properties));
    check(stream->Close());
    file.commit();
  });
}

}  // namespace serrate
