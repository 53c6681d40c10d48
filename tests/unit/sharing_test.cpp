// Equal work is done once, histograms wait, and results are planned together.
#include <numeric>

#include "support.hpp"

namespace serrate {
namespace {

using testing::Each;

// 100 events of 3 jets, in virtual columns that count their loads.
struct Events {
  Events() {
    const auto column = [this](int which, auto items) {
      return [this, which, items] {
        ++loads[which];
        return host_buffer(items);
      };
    };
    std::vector<std::int64_t> offsets(101);
    std::vector<double> pt(300);
    for (int k = 0; k < 101; ++k) offsets[k] = 3 * k;
    std::iota(pt.begin(), pt.end(), 0.0);
    std::vector<double> eta(300);
    for (int k = 0; k < 300; ++k) eta[k] = k % 5 - 2;
    jets = from_buffers(
        R"({"class": "ListOffsetArray", "offsets": "i64", "form_key": "jets", "content": {
          "class": "RecordArray", "fields": ["pt", "eta"], "contents": [
              {"class": "NumpyArray", "primitive": "float64", "form_key": "pt"},
              {"class": "NumpyArray", "primitive": "float64", "form_key": "eta"}]}})",
        100, {{"jets-offsets", column(0, offsets)}, {"pt-data", column(1, pt)}, {"eta-data", column(2, eta)}});
  }

  std::array<int, 3> loads = {};
  Array jets = 0;
};

Activity cost_of(const std::string& query) {
  const Events events;
  return activity_of([&] { to_value(materialize(run_query(query, {{"jets", events.jets}}))); });
}

TEST(Sharing, ASelectionWrittenOutTwiceRunsOnce) {
  for (const std::string selection : {"jets[(jets.pt > 30) & (abs(jets.eta) < 2)]", "jets[sum(jets.eta, axis=1) > 0]",
                                      "jets[argsort(jets.eta)][:, 0]"}) {
    const Activity named = cost_of("s = " + selection + "\ns.pt * s.eta");
    const Activity twice = cost_of(selection + ".pt * " + selection + ".eta");
    EXPECT_EQ(twice.total_launches(), named.total_launches()) << selection;
    EXPECT_EQ(twice.synchronizations, named.synchronizations) << selection;
    EXPECT_EQ(twice.bytes_allocated, named.bytes_allocated) << selection;
  }
}

TEST(Sharing, CombinationsWrittenOutTwiceRepeatOnlyTheirCheckOfTheLongestList) {
  const std::string selection = "combinations(jets[jets.pt > 30], 2)['1']";
  Activity named = cost_of("s = " + selection + "\ns.pt * s.eta");
  ++named.launches["reduce"];
  EXPECT_EQ(cost_of(selection + ".pt * " + selection + ".eta").launches, named.launches);
}

TEST(Sharing, AResultIsRememberedOnlyWhileItLives) {
  const Array x = materialize(from_json("[[3, 1, 2], [], [5, 4]]"));
  const auto launches = [&x] { return activity_of([&x] { materialize(sort(x * 2)); }).total_launches(); };
  const auto first = launches();
  EXPECT_GT(first, 0);
  EXPECT_EQ(launches(), first);
  const Array kept = materialize(sort(x * 2));
  EXPECT_EQ(launches(), 0);
}

TEST(Sharing, WorkThatDiffersInAnyWayIsKeptApart) {
  EXPECT_EQ(json_of("x = to_packed([[3.0, 1.0], [2.0]])\n"
                    "x * 0.0, x * -0.0, sort(x), sort(x, ascending=False), argsort(x), min(x, axis=1), max(x, axis=1),"
                    "x[:1], x[1:], histogram(x, 1, (0, 2)).counts, histogram(x, 1, (0, 3)).counts,"
                    "x + [1, 2], x + [1, 3], searchsorted([1, 2], x), searchsorted([1, 2], x, 'right')"),
            "[[[0.0, 0.0], [0.0]], [[-0.0, -0.0], [-0.0]], [[1.0, 3.0], [2.0]], [[3.0, 1.0], [2.0]], [[1, 0], [0]], "
            "[1.0, 2.0], [3.0, 2.0], [[3.0, 1.0]], [[2.0]], [2], [3], [[4.0, 2.0], [4.0]], [[4.0, 2.0], [5.0]], "
            "[[2, 0], [1]], [[2, 1], [2]]]");
}

TEST(Sharing, TheSameWorkOnTwoBackendsRunsOnEach) {
  const auto pairs = [](const char* backend) {
    return materialize(combinations(from_list(Value::List{1, 2, 3}, backend), 2, {.axis = 0}));
  };
  const Array first = pairs("cpu");
  const Backend reference("reference");
  const Activity before = reference.activity();
  EXPECT_EQ(digest(pairs("reference")), digest(first));
  EXPECT_GT((reference.activity() - before).total_launches(), 0);
}

TEST(Sharing, ThreadsThatRaceToTheSameWorkAgree) {
  for (int round = 0; round < 50; ++round) {
    const Events events;
    race([&](int) {
      EXPECT_EQ(json_of("s = jets[jets.eta > 1].pt\nsum(s), histogram(s, 2, (0, 300)).counts", {{"jets", events.jets}}),
                "[9090.0, [30, 30]]");
    });
    EXPECT_THAT(events.loads, Each(1));
  }
}

std::string histograms_of(const std::string& selection, int count) {
  std::string query = "[";
  for (int k = 0; k < count; ++k) {
    query += "histogram(" + selection + ".pt * " + std::to_string(k + 1) + ", bins=4, range=(0, 600)), ";
  }
  return query + "]";
}

TEST(Histograms, TwentyOfOneSelectionLoadEachColumnOnceAndWaitAsOftenAsOne) {
  for (const char* selection : {"jets[abs(jets.eta) < 2]", "jets[sum(jets.eta, axis=1) > 0]"}) {
    const Events events;
    const Activity twenty = activity_of([&] {
      to_value(materialize(run_query(histograms_of(selection, 20), {{"jets", events.jets}})));
    });
    EXPECT_THAT(events.loads, Each(1)) << selection;
    EXPECT_LE(twenty.synchronizations, cost_of(histograms_of(selection, 1)).synchronizations) << selection;
  }
}

TEST(Histograms, WaitWhenTheirBinsAreGiven) {
  const Events events;
  const Histogram waiting = histogram(events.jets["pt"], {.bins = 3, .range = {{0, 300}}});
  EXPECT_EQ(waiting.edges(), (std::vector{0.0, 100.0, 200.0, 300.0}));
  EXPECT_EQ(events.loads[1], 0);
  EXPECT_EQ(waiting.counts(), (std::vector{100.0, 100.0, 100.0}));
}

TEST(Histograms, OneThatFailsToLoadCanBeReadAgain) {
  int attempts = 0;
  const auto flaky = [&attempts] {
    if (++attempts == 1) throw Error(ErrorKind::io, "not yet");
    return host_buffer(std::vector{1.0, 3.0});
  };
  const Array x =
      from_buffers(R"({"class": "NumpyArray", "primitive": "float64", "form_key": "x"})", 2, {{"x-data", flaky}});
  const Histogram waiting = histogram(x, {.bins = 2, .range = {{0, 4}}});
  EXPECT_EQ(error_of([&] { waiting.counts(); }), "not yet");
  EXPECT_EQ(waiting.counts(), (std::vector{1.0, 1.0}));
}

TEST(Plan, TheLengthsOfSeveralResultsComeInOneWait) {
  std::string query;
  for (int cut = 0; cut < 8; ++cut) query += "combinations(jets.pt[jets.pt > " + std::to_string(cut) + "], 2), ";
  const auto waits = [](const std::string& text) {
    const Events events;
    const Result result = run_query(text, {{"jets", events.jets}});
    return activity_of([&] { materialize(result); }).synchronizations;
  };
  EXPECT_LE(waits(query), waits("combinations(jets.pt[jets.pt > 0], 2)"));
}

TEST(Plan, PrintsEachStepWithItsLineAndRunsNothing) {
  const Events events;
  const Result result =
      run_query("hard = sum(jets.pt > 30, axis=1)\nhistogram(hard * 2, 4, (0, 8))", {{"jets", events.jets}});
  EXPECT_EQ(activity_of([&] { plan(result); }).total_launches(), 0);
  EXPECT_THAT(plan(result), AllOf(HasSubstr("pt-data"), testing::Not(HasSubstr("eta-data")),
                                  testing::ContainsRegex("reduce .* query:1 +sum .fused: greater.\n"),
                                  testing::ContainsRegex("histogram .* query:2 +histogram .fused: multiply.")));
  EXPECT_EQ(events.loads[1], 0);
  EXPECT_EQ(plan(materialize(result)), "nothing is left to compute");
}

// 1 GiB passes through each loop, in chunks of 32 MiB.
TEST(Plan, WaitingWorkKeepsABoundedNumberOfBytesAlive) {
  constexpr int kItems = 1 << 22;
  constexpr int kChunks = 32;
  const auto most_alive = [=](const std::function<void(const Array&)>& use) {
    const auto items = std::make_shared<std::vector<double>>(kItems, 1.0);
    long most = 0;  // NOLINT(google-runtime-int)
    for (int k = 0; k < kChunks; ++k) {
      use(from_host(HostBuffer{{items, items->data()}, "float64", kItems}));
      most = std::max(most, items.use_count() - 1);
    }
    return most;
  };
  Array total = 0.0;
  EXPECT_LE(most_alive([&](const Array& chunk) { total = total + chunk; }), kChunks / 3);
  EXPECT_EQ(to_json(total[0]), "32.0");
  std::vector<Histogram> histograms;
  EXPECT_LE(most_alive([&](const Array& chunk) {
              histograms.push_back(histogram(chunk, {1, {{0, 2}}}));
            }),
            kChunks / 3);
  for (const Histogram& each : histograms) EXPECT_EQ(each.counts()[0], kItems);
}

}  // namespace
}  // namespace serrate
