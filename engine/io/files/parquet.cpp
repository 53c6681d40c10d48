#include <arrow/array.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <serrate/arrow_files.hpp>

#include <map>
#include <mutex>

#include "ipc_metadata.hpp"
#include "leaves.hpp"
#include "reopening.hpp"
#include "tasks.hpp"

namespace serrate {
namespace files {
namespace {

/// Row groups smaller than this are decoded together, since each task sets up its own decoders.
constexpr std::int64_t values_per_task = 1 << 16;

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

  bool has_dictionary(int leaf) const {
    const arrow::FieldVector* fields = &schema->fields();
    for (const int child : leaves.path(leaf)) {
      if (child >= std::ssize(*fields)) break;
      const auto& type = (*fields)[child]->type();
      if (type->id() == arrow::Type::DICTIONARY) return true;
      fields = &type->fields();
    }
    return false;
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
    // Arrow cannot read a fixed-size list that is missing. It reads variable ones, and cut_leaf() restores the type.
    if (make_lists_variable(stored)) build_with(stored);
  }

  std::shared_ptr<arrow::Schema> open() {
    footer = parquet::ParquetFileReader::Open(std::make_shared<Reopening>(input), file_properties())->metadata();
    const auto notes = std::const_pointer_cast<arrow::KeyValueMetadata>(footer->key_value_metadata());
    if (notes && notes->Contains(stored_schema_key)) {
      try {
        use_stored_schema(*notes);
        return schema;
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

/// One leaf of some row groups, which are decoded side by side from when this is made.
class Decoding {
 public:
  Decoding(const ParquetFile& file, const GroupRange& groups, std::int64_t leaf, bool is_urgent)
      : file_(file),
        path_(file.leaves.path(leaf)),
        leaf_(static_cast<int>(leaf)),
        runs_(plan_runs(groups)),
        pieces_(runs_.size()),
        tasks_(
            static_cast<int>(runs_.size()), [this](int run) { decode(run); }, is_urgent) {}

  std::shared_ptr<arrow::RecordBatch> finish() {
    tasks_.finish();
    arrow::ArrayDataVector all;
    for (const auto& some : pieces_) all.insert(all.end(), some.begin(), some.end());
    return join_leaf(column(), std::move(all), path_);
  }

 private:
  const arrow::Field& column() const { return *file_.schema->field(path_[0]); }

  /// Consecutive row groups, in runs that are each worth a task.
  std::vector<std::vector<int>> plan_runs(const GroupRange& groups) const {
    // Arrow cannot read a nested dictionary across row groups, each of which has its own.
    const bool one_each = file_.has_dictionary(leaf_);
    std::vector<std::vector<int>> runs;
    std::int64_t values = values_per_task;
    for (int group = groups.first; group < groups.last; ++group) {
      if (groups.sizes[group - groups.first] == 0) continue;
      if (one_each || values >= values_per_task) {
        runs.emplace_back();
        values = 0;
      }
      runs.back().push_back(group);
      const std::int64_t count = file_.footer->RowGroup(group)->ColumnChunk(leaf_)->num_values();
      values += std::clamp<std::int64_t>(count, 0, values_per_task);
    }
    return runs;
  }

  void decode(int run) {
    const auto table = check(file_.reader->ReadRowGroups(runs_[run], {leaf_}));
    if (table->num_columns() != 1) throw std::runtime_error("leaf " + std::to_string(leaf_) + " cannot be read alone");
    for (const auto& chunk : table->column(0)->chunks()) pieces_[run].push_back(cut_leaf(column(), *chunk, path_));
  }

  const ParquetFile& file_;
  const LeafPath& path_;
  int leaf_;
  std::vector<std::vector<int>> runs_;
  std::vector<arrow::ArrayDataVector> pieces_;
  Tasks tasks_;  // Last, since they use the rest.
};

class ParquetSource final : public ColumnSource {
 public:
  ParquetSource(std::shared_ptr<const ParquetFile> file, GroupRange groups)
      : file_(std::move(file)), groups_(std::move(groups)) {}

  std::string name() const override { return file_->input.name(); }
  std::int64_t rows() const override { return groups_.rows; }
  std::vector<std::int64_t> groups() const override { return groups_.sizes; }
  bool has_empty_missing_lists() const override { return true; }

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
    const std::scoped_lock lock(mutex_);
    try {
      for (const std::int64_t leaf : leaves) {
        if (!ahead_.contains(leaf)) ahead_.emplace(leaf, std::make_unique<Decoding>(*file_, groups_, leaf, false));
      }
    } catch (const std::exception&) {
      return;  // Reading that leaf will say why.
    }
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const auto batch = reading(file_->input, [&] {
      auto joined = decoding_of(leaf)->finish();
      if (joined->num_rows() != rows())
        throw std::runtime_error("a column and the footer disagree on the number of rows");
      return joined;
    });
    trying_to("read", name(), [&] { check(arrow::ExportRecordBatch(*batch, array, schema)); });
  }

 private:
  std::unique_ptr<Decoding> decoding_of(std::int64_t leaf) const {
    const std::scoped_lock lock(mutex_);
    auto begun = ahead_.extract(leaf);
    return begun ? std::move(begun.mapped()) : std::make_unique<Decoding>(*file_, groups_, leaf, true);
  }

  std::shared_ptr<const ParquetFile> file_;
  GroupRange groups_;
  mutable std::mutex mutex_;
  mutable std::map<std::int64_t, std::unique_ptr<Decoding>> ahead_;
};

}  // namespace
}  // namespace files

std::shared_ptr<ColumnSource> open_parquet(const std::filesystem::path& path) {
  return files::trying_to("read", path.string(), [&] {
    const auto file = std::make_shared<const files::ParquetFile>(path);
    return std::make_shared<files::ParquetSource>(file, file->all_groups());
  });
}

}  // namespace serrate
