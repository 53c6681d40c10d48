// arrow_abi.h, io.hpp, column_source.hpp, arrow_files.hpp, files.hpp, dataset.hpp, query.hpp and stream.hpp.
#include <serrate/arrow_abi.h>

#include <algorithm>
#include <cstdlib>
#include <serrate/arrow_files.hpp>
#include <serrate/column_source.hpp>
#include <serrate/dataset.hpp>
#include <serrate/files.hpp>
#include <serrate/io.hpp>
#include <serrate/query.hpp>
#include <serrate/stream.hpp>

#include "support.hpp"

#if !defined(SERRATE_ARROW_ABI_H) || !defined(ARROW_C_DATA_INTERFACE) || !defined(ARROW_C_STREAM_INTERFACE)
#error "Programs test for these guards."
#endif

namespace released {
namespace {

using namespace serrate;
using std::int64_t;

constexpr const char* kRows = R"([{"x":1},{"x":2}])";

struct Table {
  ArrowSchema schema{};
  ArrowArray array{};

  Table() { to_arrow(json(kRows), &schema, &array, true); }
};

class ReleasedFiles : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }
  std::string path(const std::string& name) const { return folder_ + "/" + name; }

  std::string folder_ = testing::TempDir() + "serrate-released-XXXXXX";
};

TEST(Released, JsonAndArrow) {
  EXPECT_TRUE(!JsonOptions{}.line_delimited && JsonOptions{}.name == "JSON" && JsonOptions{}.backend == Backend());
  const Array x = from_json("1\n", JsonOptions{true, "numbers", "reference"});
  EXPECT_EQ(to_json(x) + to_json(x, true), "[1]1\n");

  ArrowSchema schema{"", "", nullptr, 0, 0, nullptr, nullptr, nullptr, nullptr};
  ArrowArray array{0, 0, 0, 0, 0, nullptr, nullptr, nullptr, nullptr, nullptr};
  to_arrow(x, &schema, &array);
  EXPECT_STREQ(schema.format, "l");
  EXPECT_TRUE(array.length == 1 && array.null_count == 0 && array.offset == 0 && array.n_buffers == 2);
  EXPECT_EQ(text(from_arrow(&schema, &array)), "[1]");
  Table table;
  EXPECT_EQ(from_arrow(&table.schema, &table.array, "reference").backend().name(), "reference");

  static_assert(ARROW_FLAG_DICTIONARY_ORDERED == 1 && ARROW_FLAG_NULLABLE == 2 && ARROW_FLAG_MAP_KEYS_SORTED == 4);
  [[maybe_unused]] const auto& [format, name, metadata, flags, n_children, children, dictionary, release, data] =
      schema;
  [[maybe_unused]] const ArrowArrayStream stream{
      .get_schema = nullptr, .get_next = nullptr, .get_last_error = nullptr, .release = nullptr, .private_data = {}};
}

// Has only what a source must have.
class LeastSource : public ColumnSource {
 public:
  std::string name() const override { return "least"; }
  int64_t rows() const override { return 2; }
  int64_t cost(int64_t /*leaf*/) const override { return 16; }
  void schema(ArrowSchema* schema) const override {
    ArrowArray array{};
    read(0, schema, &array);
    array.release(&array);
  }
  void read(int64_t /*leaf*/, ArrowSchema* schema, ArrowArray* array) const override {
    to_arrow(json(kRows), schema, array, true);
  }
};

class FullSource : public LeastSource {
 public:
  bool has_empty_missing_lists() const override { return true; }
  void read_ahead(std::span<const int64_t> leaves) const override { ColumnSource::read_ahead(leaves); }
  void use_threads(int count) const override { threads = count; }
  std::vector<int64_t> groups() const override { return ColumnSource::groups(); }
  std::shared_ptr<ColumnSource> part(int64_t first, int64_t last) const override {
    return ColumnSource::part(first, last);
  }

  mutable int threads = 0;
};

TEST(Released, ColumnSources) {
  const auto least = std::make_shared<LeastSource>();
  EXPECT_EQ(text(from_columns(least)), kRows);
  EXPECT_TRUE(!least->has_empty_missing_lists() && least->groups() == std::vector<int64_t>{2} && !least->part(0, 1));
  const auto full = std::make_shared<FullSource>();
  EXPECT_EQ(text(from_columns(full, "cpu:threads=2")), kRows);
  EXPECT_EQ(full->threads, 2);
  static_assert(!std::is_copy_constructible_v<LeastSource> && std::has_virtual_destructor_v<ColumnSource>);
}

TEST_F(ReleasedFiles, WholeFiles) {
  to_parquet(json(kRows), path("a.parquet"));
  to_arrow_ipc(json(kRows), path("a.arrow"));
  EXPECT_EQ(text(from_parquet(path("a.parquet"))), text(from_arrow_ipc(path("a.arrow"))));
  Table first;
  Table second;
  write_parquet(path("b.parquet"), &first.schema, &first.array);
  write_arrow_ipc(path("b.arrow"), &second.schema, &second.array);
  EXPECT_EQ(text(from_parquet(path("b.parquet"), "reference")), kRows);
  EXPECT_EQ(text(from_arrow_ipc(path("b.arrow"), "reference")), kRows);
  write_text_file(path("c.txt"), "words");
  EXPECT_EQ(std::filesystem::file_size(path("c.txt")), 5U);
}

// A program may implement the writers too.
class Counter : public TableWriter, public TextWriter {
 public:
  void write(ArrowSchema* /*schema*/, ArrowArray* /*array*/) override { ++calls; }
  void write(std::string_view /*text*/) override { ++calls; }
  void commit() override { ++calls; }

  int calls = 0;
};

TEST_F(ReleasedFiles, Writers) {
  const std::unique_ptr<TableWriter> writers[] = {create_parquet(path("a.parquet")), create_arrow_ipc(path("a.arrow"))};
  for (const auto& writer : writers) {
    Table table;
    writer->write(&table.schema, &table.array);
    writer->commit();
  }
  const std::shared_ptr<ColumnSource> sources[] = {open_parquet(path("a.parquet")), open_arrow_ipc(path("a.arrow"))};
  for (const auto& source : sources) EXPECT_EQ(source->rows(), 2);
  const std::unique_ptr<TextWriter> writer = create_text_file(path("a.txt"));
  writer->write("words");
  writer->commit();
  static_assert(noexcept(remove_partial_files()));
  remove_partial_files();
  EXPECT_EQ(std::filesystem::file_size(path("a.txt")), 5U);

  Counter counter;
  static_cast<TextWriter&>(counter).commit();
  EXPECT_EQ(counter.calls, 1);
}

TEST(Released, Queries) {
  EXPECT_TRUE(QueryOptions{}.name == "query" && !QueryOptions{}.materialize);
  const std::map<std::string, Array> inputs = {{"x", json("[1, 2]")}};
  const char* query = "{'a': x + 1, 'b': histogram(x, bins=1)}";
  const Result result = materialize(run_query(query, inputs));
  const auto& items = std::get<Result::Items>(result.value);
  EXPECT_EQ(items.names, (std::vector<std::string>{"a", "b"}));
  EXPECT_EQ(text(std::get<Array>(items.items.at(0).value)), "[2,3]");
  EXPECT_EQ(std::get<Histogram>(items.items.at(1).value).counts().at(0), 2);
  EXPECT_EQ(digest(result), digest(run_query(query, inputs, QueryOptions{"mine", true})));
  EXPECT_EQ(to_string(result), to_string(result, 100));
  EXPECT_EQ(text(to_value(Result{Result::Items{{Result{json("[1]")}}, std::nullopt}})), "[[1]]");
  EXPECT_EQ(std::ranges::count(query_functions(), "combinations"), 1);
}

TEST_F(ReleasedFiles, Datasets) {
  EXPECT_TRUE(
      format_by_extension("a.parquet") == FileFormat::parquet && format_by_extension("a.arrow") == FileFormat::arrow &&
      format_by_extension("a.json") == FileFormat::json && format_by_extension("a.jsonl") == FileFormat::json_lines);
  to_parquet(json(kRows), path("a.parquet"));
  const std::vector<std::string> paths = list_files(folder_);
  const FileOpener open = [](const std::string& name) { return OpenedFile(open_parquet(name)); };
  const Dataset dataset(paths, open);
  const Array& blank = dataset.blank();
  EXPECT_TRUE(dataset.rows() == 2 && blank.type() == blank_like(json(kRows)).type());
  const std::vector<Part>& parts = dataset.parts();
  const Part& first = parts.at(0);
  EXPECT_TRUE(first.first_group == 0 && first.last_group == 1 && first.first_row == 0 && first.rows == 2);
  const Part part{first.path, first.version, 0, 1, 0, 2};
  EXPECT_EQ(text(dataset.read(part)), kRows);
  EXPECT_EQ(text(PartReader(open).read(part)), kRows);
  EXPECT_EQ(PartReader(open).read(part, "reference").backend().name(), "reference");
  const auto as_array = [](const std::string&) -> OpenedFile { return json(kRows); };
  EXPECT_EQ(Dataset(paths, as_array, 1, "reference").blank().backend().name(), "reference");
}

TEST_F(ReleasedFiles, Streaming) {
  for (const char* name : {"a.parquet", "b.parquet"}) to_parquet(json(kRows), path(name));
  const Dataset dataset(list_files(folder_), [](const std::string& name) { return OpenedFile(open_parquet(name)); });
  const SplitQuery query("rows.x", "rows", dataset.blank());
  const SplitQuery shifted("rows.x + n", "rows", dataset.blank(), {{"n", Array(1)}}, {.name = "shifted"});
  const SplitQuery::State& state = query.state();
  EXPECT_TRUE(query.gives_rows() && &state != &shifted.state());
  const std::vector<Result> parts(2, shifted.run(json(kRows)));
  EXPECT_EQ(text(to_value(shifted.combine(parts))), "[2,3,2,3]");

  Progress last{1, 2, 3, 4};
  EXPECT_TRUE(last.rows_done == 1 && last.rows == 2 && last.parts_done == 3 && last.parts == 4);
  const StreamOptions options{[&](const Progress& progress) { last = progress; }, 1};
  EXPECT_EQ(digest(stream_query(query, dataset, options)), digest(stream_query(query, dataset)));
  EXPECT_EQ(last.rows_done, 4);
  int results = 0;
  const auto consume = [&](const Result&) { ++results; };
  for_each_result(query, dataset, consume);
  for_each_result(query, dataset, consume, {.progress = nullptr, .parts_at_once = 2});
  EXPECT_EQ(results, 4);
}

}  // namespace
}  // namespace released
