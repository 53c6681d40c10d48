#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <serrate/arrow_files.hpp>
#include <serrate/error.hpp>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <numeric>
#include <vector>

namespace serrate {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

/// One metadata entry, "unit" = "GeV", in the C Data interface's encoding.
constexpr std::string_view unit_metadata("\1\0\0\0\4\0\0\0unit\3\0\0\0GeV", 19);

/// A column in C Data structs that borrow its memory, built without Arrow's library.
class Column {
 public:
  Column(const char* name, const char* format, std::int64_t length, std::vector<const void*> buffers,
         const std::vector<Column*>& children = {})
      : buffers_(std::move(buffers)) {
    for (Column* child : children) {
      schemas_.push_back(&child->schema);
      arrays_.push_back(&child->array);
    }
    schema = {.format = format, .name = name, .n_children = std::ssize(children), .children = schemas_.data()};
    schema.release = [](ArrowSchema* self) { self->release = nullptr; };
    array = {.length = length, .n_buffers = std::ssize(buffers_), .n_children = std::ssize(children)};
    array.buffers = buffers_.data();
    array.children = arrays_.data();
    array.release = [](ArrowArray* self) { self->release = nullptr; };
  }

  ArrowSchema schema{};
  ArrowArray array{};

 private:
  std::vector<const void*> buffers_;
  std::vector<ArrowSchema*> schemas_;
  std::vector<ArrowArray*> arrays_;
};

/// What a source gave for one leaf.
struct Leaf {
  Leaf(const ColumnSource& source, std::int64_t leaf) { source.read(leaf, &schema, &array); }
  ~Leaf() {
    schema.release(&schema);
    array.release(&array);
  }

  /// Every level as "name:format", with a level that has siblings marked.
  std::string path() const {
    std::string text;
    for (const ArrowSchema* level = &schema; level->n_children > 0; level = level->children[0]) {
      text += level->n_children == 1 ? "/" : "/(not pruned)";
      text += std::string(level == &schema || level->format[1] == 's' ? level->children[0]->name : "") + ":" +
              level->children[0]->format;
    }
    return text;
  }

  /// The second buffer of the array `depth` levels down: its values, or its offsets if `extra` is 1.
  template <class Item>
  std::vector<Item> items(int depth, int extra = 0) const {
    const ArrowArray* level = &array;
    for (int step = 0; step < depth; ++step) level = level->children[0];
    const Item* first = static_cast<const Item*>(level->buffers[1]) + level->offset;
    return {first, first + level->length + extra};
  }

  ArrowSchema schema{};
  ArrowArray array{};
};

void on_full_disk(const std::function<void()>& work) {
  // A limit on the size of files stands in for a full disk.
  rlimit original{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &original), 0);
  const rlimit small{.rlim_cur = 1 << 16, .rlim_max = original.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  work();
  setrlimit(RLIMIT_FSIZE, &original);
  std::signal(SIGXFSZ, handler);
}

struct Format {
  const char* name;
  decltype(&open_parquet) open;
  decltype(&write_parquet) write;
  decltype(&create_parquet) create;
};

std::ostream& operator<<(std::ostream& stream, const Format& format) { return stream << format.name; }

class ArrowFiles : public testing::TestWithParam<Format> {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "/serrate files XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder = pattern;
    path = folder / "évents.data";
  }

  void TearDown() override { fs::remove_all(folder); }

  /// Writes {run: int64, jets: var * {pt: float32, tag: int32}}, where row i has i % 3 jets and values count up.
  void write_events(std::int64_t rows) {
    runs.resize(rows);
    std::iota(runs.begin(), runs.end(), 100);
    offsets = {0};
    for (std::int64_t row = 0; row < rows; ++row) offsets.push_back(offsets.back() + row % 3);
    const std::vector<std::int32_t> narrow_offsets(offsets.begin(), offsets.end());
    pts.resize(offsets.back());
    tags.resize(offsets.back());
    std::iota(pts.begin(), pts.end(), 0.5F);
    std::iota(tags.begin(), tags.end(), -7);

    Column run("run", "l", rows, {nullptr, runs.data()});
    Column pt("pt", "f", offsets.back(), {nullptr, pts.data()});
    Column tag("tag", "i", offsets.back(), {nullptr, tags.data()});
    Column jet("element", "+s", offsets.back(), {nullptr}, {&pt, &tag});
    Column jets("jets", "+l", rows, {nullptr, narrow_offsets.data()}, {&jet});
    Column table("", "+s", rows, {nullptr}, {&run, &jets});
    pt.schema.metadata = table.schema.metadata = unit_metadata.data();
    GetParam().write(path, &table.schema, &table.array);
    EXPECT_EQ(table.schema.release, nullptr);
    EXPECT_EQ(table.array.release, nullptr);
  }

  void write_column(Column& column) {
    Column table("", "+s", column.array.length, {nullptr}, {&column});
    GetParam().write(path, &table.schema, &table.array);
  }

  std::shared_ptr<ColumnSource> open() const { return GetParam().open(path); }

  void expect_failure(const std::function<void()>& work, const std::string& reason, ErrorKind kind = ErrorKind::io) {
    try {
      work();
      ADD_FAILURE() << "no error; expected: " << reason;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), kind);
      EXPECT_THAT(error.what(), AllOf(HasSubstr(path.string()), HasSubstr(reason)));
    }
  }

  fs::path folder;
  fs::path path;
  std::vector<std::int64_t> runs;
  std::vector<std::int64_t> offsets;
  std::vector<float> pts;
  std::vector<std::int32_t> tags;
};

TEST_P(ArrowFiles, ReadsEachLeafAloneWithWideOffsets) {
  write_events(5);
  const auto source = open();
  EXPECT_EQ(source->name(), path.string());
  EXPECT_EQ(source->rows(), 5);
  const Leaf run(*source, 0);
  const Leaf tag(*source, 2);
  EXPECT_EQ(run.path(), "/run:l");
  EXPECT_THAT(run.items<std::int64_t>(1), testing::ElementsAre(100, 101, 102, 103, 104));
  EXPECT_EQ(tag.path(), "/jets:+L/:+s/tag:i");
  EXPECT_THAT(tag.items<std::int64_t>(1, 1), testing::ElementsAre(0, 0, 1, 3, 3, 4));
  EXPECT_THAT(tag.items<std::int32_t>(3), testing::ElementsAre(-7, -6, -5, -4));
  EXPECT_GT(source->cost(2), 0);
}

TEST_P(ArrowFiles, KeepsTableAndFieldMetadata) {
  write_events(5);
  ArrowSchema schema{};
  open()->schema(&schema);
  ASSERT_EQ(schema.n_children, 2);
  const ArrowSchema* pt = schema.children[1]->children[0]->children[0];
  ASSERT_NE(schema.metadata, nullptr);
  ASSERT_NE(pt->metadata, nullptr);
  EXPECT_EQ(std::string_view(schema.metadata, unit_metadata.size()), unit_metadata);
  EXPECT_EQ(std::string_view(pt->metadata, unit_metadata.size()), unit_metadata);
  schema.release(&schema);
}

TEST_P(ArrowFiles, RacingThreadsEachGetAllRowGroupsInOrder) {
  write_events(600'000);
  const auto source = open();
  std::vector<std::future<void>> readers(4);
  for (auto& reader : readers) {
    reader = std::async(std::launch::async, [&] {
      const Leaf pt(*source, 1);
      EXPECT_TRUE(pt.items<std::int64_t>(1, 1) == offsets);
      EXPECT_TRUE(pt.items<float>(3) == pts);
      EXPECT_TRUE(Leaf(*source, 2).items<std::int32_t>(3) == tags);
    });
  }
  for (auto& reader : readers) reader.get();
}

TEST_P(ArrowFiles, ZeroRowsKeepTheirType) {
  write_events(0);
  const auto source = open();
  const Leaf tag(*source, 2);
  EXPECT_EQ(source->rows(), 0);
  EXPECT_EQ(tag.array.length, 0);
  EXPECT_EQ(tag.path(), "/jets:+L/:+s/tag:i");
}

TEST_P(ArrowFiles, MapHasALeafForKeysAndOneForValues) {
  const std::vector<std::int32_t> key_offsets{0, 1, 3, 4};
  const std::vector<std::int32_t> map_offsets{0, 2, 3};
  const std::vector<std::int32_t> numbers{7, 8, 9};
  Column keys("key", "u", 3, {nullptr, key_offsets.data(), "abcd"});
  Column values("value", "i", 3, {nullptr, numbers.data()});
  Column entries("entries", "+s", 3, {nullptr}, {&keys, &values});
  Column map("map", "+m", 2, {nullptr, map_offsets.data()}, {&entries});
  write_column(map);
  const Leaf key(*open(), 0);
  const Leaf value(*open(), 1);
  EXPECT_EQ(key.path(), "/map:+L/:+s/key:U");
  EXPECT_THAT(key.items<std::int64_t>(3, 1), testing::ElementsAre(0, 1, 3, 4));
  EXPECT_EQ(value.path(), "/map:+L/:+s/value:i");
  EXPECT_EQ(value.items<std::int32_t>(3), numbers);
}

TEST_P(ArrowFiles, LeafOutOfRangeIsAnError) {
  write_events(5);
  expect_failure([&] { const Leaf leaf(*open(), 3); }, "no leaf 3", ErrorKind::index);
  expect_failure([&] { open()->cost(-1); }, "no leaf -1", ErrorKind::index);
}

TEST_P(ArrowFiles, SaysWhyAFileCannotBeOpened) {
  expect_failure([&] { open(); }, "No such file");
  std::ofstream{path}.flush();
  expect_failure([&] { open(); }, "empty");
  std::ofstream{path} << "run,pt\n1,2.5\n";
  expect_failure([&] { open(); }, "it is not a");
  write_events(5);
  fs::resize_file(path, fs::file_size(path) / 2);
  expect_failure([&] { open(); }, "truncated");
  path = folder;
  expect_failure([&] { open(); }, "folder");
}

TEST_P(ArrowFiles, DamagedFooterIsAnError) {
  write_events(5);
  std::fstream(path).seekp(-60, std::ios::end) << std::string(54, '\xff');
  expect_failure([&] { open(); }, "cannot read");
}

TEST_P(ArrowFiles, FileChangedAfterOpeningIsAnError) {
  write_events(5);
  const std::vector<std::function<void()>> changes{
      [&] { fs::last_write_time(path, fs::last_write_time(path) + std::chrono::seconds(1)); },
      [&] { write_events(5); },
      [&] { fs::resize_file(path, 20); },
  };
  for (const auto& change : changes) {
    const auto source = open();
    const Leaf earlier(*source, 1);
    change();
    expect_failure([&] { const Leaf leaf(*source, 2); }, "changed after it was opened");
    EXPECT_EQ(earlier.items<float>(3), pts);
  }
}

TEST_P(ArrowFiles, WritingIntoAMissingFolderIsAnError) {
  path = folder / "missing" / "events";
  expect_failure([&] { write_events(5); }, "No such file");
}

TEST_P(ArrowFiles, FailedWriteLeavesTheOldFileAndNothingElse) {
  write_events(5);
  on_full_disk([&] { expect_failure([&] { write_events(100'000); }, "File too large"); });
  EXPECT_EQ(open()->rows(), 5);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_P(ArrowFiles, AWriterThatLostRowsCannotBeCommitted) {
  runs.resize(2'000'000);
  std::iota(runs.begin(), runs.end(), 0);
  Column run("run", "l", std::ssize(runs), {nullptr, runs.data()});
  Column table("", "+s", std::ssize(runs), {nullptr}, {&run});
  const auto writer = GetParam().create(path);
  on_full_disk([&] { expect_failure([&] { writer->write(&table.schema, &table.array); }, "File too large"); });
  expect_failure([&] { writer->commit(); }, "an earlier write to it failed");
  EXPECT_FALSE(fs::exists(path));
}

INSTANTIATE_TEST_SUITE_P(Formats, ArrowFiles,
                         testing::Values(Format{"Parquet", open_parquet, write_parquet, create_parquet},
                                         Format{"Ipc", open_arrow_ipc, write_arrow_ipc, create_arrow_ipc}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace serrate
