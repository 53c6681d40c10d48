// Which leaf columns of a Parquet file a query reads.
#include <unistd.h>

#include <mutex>
#include <serrate/files.hpp>

#include "support.hpp"

namespace serrate {
namespace {

using Reads = std::map<std::int64_t, int>;

// In the order of the file's leaves.
constexpr std::int64_t kMet = 0;
constexpr std::int64_t kPt = 1;
constexpr std::int64_t kEta = 2;
constexpr std::int64_t kCharge = 3;
constexpr std::int64_t kBtag = 4;

class CountingSource final : public ColumnSource {
 public:
  explicit CountingSource(std::shared_ptr<ColumnSource> source) : source_(std::move(source)) {}

  std::string name() const override { return source_->name(); }
  std::int64_t rows() const override { return source_->rows(); }
  void schema(ArrowSchema* schema) const override { source_->schema(schema); }
  std::int64_t cost(std::int64_t leaf) const override { return source_->cost(leaf); }
  bool has_empty_missing_lists() const override { return source_->has_empty_missing_lists(); }
  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    source_->read(leaf, schema, array);
    const std::scoped_lock lock(mutex_);
    ++reads[leaf];
  }

  void read_ahead(std::span<const std::int64_t> leaves) const override {
    source_->read_ahead(leaves);
    const std::scoped_lock lock(mutex_);
    for (const std::int64_t leaf : leaves) ++announced[leaf];
  }

  mutable Reads reads;
  mutable Reads announced;

 private:
  std::shared_ptr<ColumnSource> source_;
  mutable std::mutex mutex_;
};

// The parameter says whether every level of the file is nullable, with some items missing.
class Columns : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    Value::List rows;
    const auto maybe = [](int k, int every, Value value) {
      return GetParam() && k % every == 1 ? Value() : std::move(value);
    };
    for (int row = 0, jet = 0; row < 300; ++row) {
      Value::List jets;
      for (; std::ssize(jets) < row % 4; ++jet) {
        jets.push_back(maybe(jet, 11,
                             Value::Record{{"pt", maybe(jet, 7, jet * 0.37)},
                                           {"eta", maybe(jet, 5, 1 - jet * 0.011)},
                                           {"charge", maybe(jet, 400, 1)},
                                           {"btag", maybe(jet, 13, 1.0 / (jet + 1))}}));
      }
      rows.emplace_back(Value::Record{{"MET", maybe(row, 9, row * 0.5)}, {"Jet", maybe(row, 6, jets)}});
    }
    in_memory_ = from_list(rows);
    to_parquet(in_memory_, path_);
  }
  void TearDown() override { std::filesystem::remove(path_); }

  Array open() {
    source_ = std::make_shared<CountingSource>(open_parquet(path_));
    return from_columns(source_);
  }

  // Also checks the result against the array that the file was written from.
  Reads reads_of(const std::string& query) {
    EXPECT_EQ(json_of(query, {{"events", open()}}), json_of(query, {{"events", in_memory_}})) << query;
    return source_->reads;
  }

  std::filesystem::path path_ = testing::TempDir() + "columns-" + std::to_string(getpid()) + ".parquet";
  Array in_memory_ = 0;
  std::shared_ptr<CountingSource> source_;
};

TEST_P(Columns, AHistogramOfOneFieldReadsOnlyThatLeaf) {
  EXPECT_EQ(reads_of("histogram(events.Jet.pt, bins=100, range=(0, 200))"), (Reads{{kPt, 1}}));
  EXPECT_EQ(reads_of("histogram(events.Jet.btag, bins=100, range=(0, 200))"), (Reads{{kBtag, 1}}));
}

TEST_P(Columns, OffsetsComeWithALeafThatIsAboutToBeRead) {
  for (const char* query :
       {"flatten(events.Jet.btag)", "events.Jet.btag[:, :1]", "events.Jet.btag[7]", "combinations(events.Jet.btag, 2)",
        "sum(events.Jet.btag, axis=1)", "events[5:].Jet.btag"}) {
    EXPECT_EQ(reads_of(query), (Reads{{kBtag, 1}})) << query;
  }
  EXPECT_EQ(reads_of("events.Jet[abs(events.Jet.eta) < 1].btag"), (Reads{{kEta, 1}, {kBtag, 1}}));
  EXPECT_EQ(reads_of("events.MET[sum(events.Jet.pt > 40, axis=1) >= 2]"), (Reads{{kMet, 1}, {kPt, 1}}));
}

TEST_P(Columns, TheLeavesOfOneComputationAreAnnouncedTogether) {
  const Reads needed{{kPt, 1}, {kEta, 1}, {kBtag, 1}};
  EXPECT_EQ(reads_of("j = events.Jet\nhistogram(j.pt * j.eta + j.btag, bins=9, range=(0, 9))"), needed);
  // The first may have been read alone, for the offsets.
  EXPECT_THAT(source_->announced, AllOf(testing::IsSubsetOf(needed), testing::SizeIs(testing::Ge(2))));
}

TEST_P(Columns, OffsetsAloneComeWithTheCheapestLeaf) { EXPECT_EQ(reads_of("num(events.Jet)"), (Reads{{kCharge, 1}})); }

TEST_P(Columns, OpeningAndLookingReadNothing) {
  const Array events = open();
  EXPECT_EQ(events.type(), in_memory_.type());
  EXPECT_THAT(to_string(with_field(events["Jet"], events["Jet"]["pt"] * 2, {"twice"})[Range{3, 9}]), HasSubstr("??"));
  EXPECT_EQ(source_->reads, Reads{});
}

TEST_P(Columns, RacingThreadsReadNothingTwice) {
  const std::string expected = digest(in_memory_["Jet"]["btag"]) + digest(in_memory_["Jet"]["pt"]);
  for (int round = 0; round < 30; ++round) {
    const Array jets = open()["Jet"];
    race([&](int thread) {
      materialize(jets[thread % 2 == 0 ? "btag" : "pt"]);
      EXPECT_EQ(digest(jets["btag"]) + digest(jets["pt"]), expected);
    });
    ASSERT_EQ(source_->reads, (Reads{{kPt, 1}, {kBtag, 1}}));
  }
}

INSTANTIATE_TEST_SUITE_P(Parquet, Columns, testing::Bool(),
                         [](const auto& named) { return named.param ? "Nullable" : "NotNull"; });

}  // namespace
}  // namespace serrate
