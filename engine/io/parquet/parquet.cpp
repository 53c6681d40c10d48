#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>

#include <algorithm>
#include <atomic>

#include "base/tasks.hpp"
#include "io/arrow/library/c_export.hpp"
#include "io/arrow/library/formats.hpp"
#include "io/arrow/library/leaves.hpp"
#include "io/arrow/library/reopening.hpp"
#include "io/ipc/metadata.hpp"
#include "io/parquet/decoding.hpp"

namespace serrate::files {
namespace {

constexpr const char* stored_schema_key = "ARROW:schema";

/// The footer, which all parts of a file share. Building a reader takes time in proportion to the number of columns.
struct ParquetFile {
  explicit ParquetFile(const std::filesystem::path& path) : input(path, "PAR1", "a Parquet file"), leaves(*open()) {}

  GroupRange all_groups() const {
    std::vector<std::int64_t> sizes(footer->num_row_groups());
    for (int group = 0; group < std::ssize(sizes); ++group) sizes[group] = footer->RowGroup(group)->num_rows();
    GroupRange groups(std::move(sizes));
    if (groups.rows != footer->num_rows()) throw std::runtime_error("its footer's row counts disagree");
    return groups;
  }

  InputFile input;
  std::shared_ptr<parquet::FileMetaData> footer;
  std::unique_ptr<parquet::arrow::FileReader> reader;
  std::shared_ptr<arrow::Schema> schema;
  std::vector<LackingType> lacking;
  Leaves leaves;

 private:
  static parquet::ReaderProperties file_properties() {
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    // Pages pass through the cache, instead of each column's chunk being held whole.
    properties.enable_buffered_stream();
    properties.set_buffer_size(256 << 10);
    return properties;
  }

  void build_reader() {
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    // Buffering ahead hides a network's latency, and keeps state that tasks cannot share.
    properties.set_pre_buffer(false);
    properties.set_list_type(arrow::Type::LARGE_LIST);
    properties.set_binary_type(arrow::Type::LARGE_BINARY);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(std::make_shared<Reopening>(input), file_properties(), footer));
    reader = check(builder.properties(properties)->Build());
  }

  void use_stored_schema(arrow::KeyValueMetadata& notes) {
    const auto build_with = [&](const std::string& stored) {
      check(notes.Set(stored_schema_key, arrow::util::base64_encode(stored)));
      build_reader();
    };
    std::string stored = check(arrow::util::base64_decode(check(notes.Get(stored_schema_key))));
    lacking = disguise_wide_integers(stored, Envelope::message);
    build_with(stored);
    check(reader->GetSchema(&schema));
    // Arrow can read neither a fixed-size list that is missing, nor one leaf of an extension type. cut_leaf() restores
    // the lists' size.
    if (make_types_plain(stored)) build_with(stored);
  }

  std::shared_ptr<arrow::Schema> open() {
    footer = parquet::ParquetFileReader::Open(std::make_shared<Reopening>(input), file_properties())->metadata();
    const auto notes = std::const_pointer_cast<arrow::KeyValueMetadata>(footer->key_value_metadata());
    if (notes && notes->Contains(stored_schema_key)) {
      try {
        use_stored_schema(*notes);
        return schema;
      } catch (const Error&) {
        throw;
      } catch (const std::runtime_error&) {
        // One type that Arrow does not know spoils the whole stored schema. Parquet's own types remain.
        check(notes->Delete(stored_schema_key));
      }
    }
    build_reader();
    check(reader->GetSchema(&schema));
    return schema;
  }
};

class ParquetSource final : public ColumnSource {
 public:
  ParquetSource(std::shared_ptr<const ParquetFile> file, GroupRange groups)
      : file_(std::move(file)),
        groups_(std::move(groups)),
        decoder_(*file_->reader, *file_->schema, file_->leaves, groups_) {}

  std::string name() const override { return file_->input.name(); }
  std::int64_t rows() const override { return groups_.rows; }
  std::vector<std::int64_t> groups() const override { return groups_.sizes; }
  bool has_empty_missing_lists() const override { return true; }
  void use_threads(int count) const override { threads_ = count; }

  std::shared_ptr<ColumnSource> part(std::int64_t first, std::int64_t last) const override {
    return trying_to("read", name(), [&] { return std::make_shared<ParquetSource>(file_, groups_.part(first, last)); });
  }

  void schema(ArrowSchema* schema) const override {
    trying_to("read", name(), [&] { export_schema(*file_->schema, file_->lacking, schema); });
  }

  std::int64_t cost(std::int64_t leaf) const override {
    return trying_to("read", name(), [&] {
      file_->leaves.path(leaf);
      std::int64_t bytes = 0;
      for (int group = groups_.first; group < groups_.last; ++group) {
        const auto chunk = file_->footer->RowGroup(group)->ColumnChunk(static_cast<int>(leaf));
        bytes += std::clamp<std::int64_t>(chunk->total_compressed_size(), 0, file_->input.size());
      }
      return bytes;
    });
  }

  void read_ahead(std::span<const std::int64_t> leaves) const override {
    const ThreadCount scope(threads_);
    decoder_.begin(leaves);
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const ThreadCount scope(threads_);
    const auto batch = reading(file_->input, [&] {
      auto joined = decoder_.read(leaf);
      if (joined->num_rows() != rows())
        throw std::runtime_error("a column and the footer disagree on the number of rows");
      return joined;
    });
    trying_to("read", name(), [&] { export_batch(*batch, schema, array); });
  }

 private:
  std::shared_ptr<const ParquetFile> file_;
  GroupRange groups_;
  mutable std::atomic<int> threads_ = 0;
  mutable LeafDecoder decoder_;
};

}  // namespace

std::shared_ptr<ColumnSource> open_parquet(const std::filesystem::path& path) {
  return trying_to("read", path.string(), [&] {
    const auto file = std::make_shared<const ParquetFile>(path);
    return std::make_shared<ParquetSource>(file, file->all_groups());
  });
}

}  // namespace serrate::files
