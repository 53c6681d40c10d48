// What deferred buffers promise: few kernels, flat memory, and checks that are not repeated.
#include <malloc.h>

#include <fstream>
#include <numeric>
#include <sstream>

#include "support.hpp"

namespace serrate {
namespace {

Array counting(int length) {
  std::vector<float> items(length);
  std::iota(items.begin(), items.end(), 0.F);
  return from_host(host_buffer(std::move(items)));
}

TEST(Fusion, AChainOfArithmeticIsOneKernelAndOneArray) {
  const Array x = counting(1000);
  const Activity used = activity_of([&] { materialize(sqrt(x * x + (x + 1) * (x + 1))); });
  EXPECT_EQ(used.total_launches(), 1);
  EXPECT_EQ(used.bytes_allocated, 4000);
}

TEST(Fusion, ArithmeticFusesIntoAReduction) {
  const Array x = materialize(unflatten(counting(6), from_json("[1, 2, 3]")));
  Array total = 0;
  EXPECT_EQ(activity_of([&] { total = materialize(sum(x * x + x, {.axis = 1})); }).total_launches(), 1);
  EXPECT_EQ(to_json(total), "[0.0, 8.0, 62.0]");
}

TEST(Fusion, AMillionStepsRunInFlatMemory) {
  Array x = from_list(Value::List{0, 1, 2});
  std::size_t early = 0;
  for (int step = 0; step < 1000000; ++step) {
    x = x + 1;
    if (step == 10000) early = mallinfo2().uordblks;
  }
  EXPECT_LT(mallinfo2().uordblks, early + (1 << 20));
  EXPECT_EQ(to_json(x), "[1000000, 1000001, 1000002]");
}

TEST(Fusion, LongChainsOfKernelsAndMovesNeitherRecurseNorOverflow) {
  Array sorted = counting(3);
  Array moved = sorted;
  Array sliced = counting(100002) + 0.5;
  for (int step = 0; step < 50000; ++step) {
    sorted = sort(sorted, {.ascending = step % 2 == 1});
    moved = to_backend(to_backend(moved, "reference"), "cpu");
    sliced = sliced[Range{2}];
  }
  EXPECT_FALSE(moved.is_virtual());
  EXPECT_EQ(to_json(sorted), "[0.0, 1.0, 2.0]");
  EXPECT_EQ(to_json(sliced), "[100000.5, 100001.5]");

  EXPECT_EQ(to_json(moved), "[0.0, 1.0, 2.0]");
}

TEST(Fusion, ExpressionsTooLargeForOneProgramAreSplit) {
  std::vector<Array> terms;
  terms.reserve(512);
  for (int k = 0; k < 512; ++k) terms.push_back(from_list(Value::List{k, 2 * k}) * 3);
  for (; terms.size() > 1; terms.erase(terms.begin(), terms.begin() + 2)) terms.push_back(terms[0] + terms[1]);
  EXPECT_EQ(to_json(terms[0]), "[392448, 784896]");
}

TEST(Fusion, ChainsOverManyInputsAreSplitWhicheverWayTheyLean) {
  Array left = counting(2);
  Array right = left;
  for (int k = 0; k < 200; ++k) {
    left = left + counting(2);
    right = counting(2) + right;
  }
  EXPECT_LE(activity_of([&] { EXPECT_EQ(to_json(left), "[0.0, 201.0]"); }).total_launches(), 10);
  EXPECT_LE(activity_of([&] { EXPECT_EQ(to_json(right), "[0.0, 201.0]"); }).total_launches(), 10);
}

TEST(Fusion, AnExpensiveValueThatSeveralKernelsUseIsKept) {
  const Array y = sin(counting(100));
  sum(y).to_list();
  EXPECT_TRUE(y.is_virtual());
  max(y).to_list();
  EXPECT_FALSE(y.is_virtual());
}

TEST(Fusion, ARepeatingGatherKeepsAnExpensiveSourceAndAThinningOneDoesNot) {
  const Array repeated = sin(counting(100));
  materialize(combinations(repeated, 2, {.axis = 0}));
  EXPECT_FALSE(repeated.is_virtual());
  const Array thinned = sin(counting(100));
  materialize(thinned[Range{.step = 10}]);
  EXPECT_TRUE(thinned.is_virtual());
}

TEST(Fusion, AnExpensiveValueThatOthersWaitForIsKeptAtItsFirstUse) {
  const Array y = sin(counting(10000));
  const Array later = y * 3;
  sum(y * 2).to_list();
  EXPECT_FALSE(y.is_virtual());
  EXPECT_TRUE(later.is_virtual());
}

TEST(Fusion, PairsFromAFewSelectedListsCacheNothingForTheOthers) {
  const Array lists = materialize(unflatten(counting(400000), values_astype(counting(50000) * 0 + 8, "int64")));
  const Array waves = sin(lists);
  const std::vector<Array> pairs = unzip(combinations(waves[Range{.step = 5}], 2));
  const Activity used = activity_of([&] { sum(pairs[0] * pairs[1]).to_list(); });
  EXPECT_TRUE(waves.is_virtual());
  EXPECT_LT(used.bytes_allocated, 400000 * sizeof(float));
}

TEST(Fusion, AProgramThatReadsFewItemsIsCutAtAShortValue) {
  const Array narrow = counting(1000);
  const auto polynomial = [](const Array& x, int degree) {
    Array value = x;
    for (int k = 1; k < degree; ++k) value = value * x + (x + k) * (x - k);
    return value;
  };
  const Array positions = values_astype(counting(100000), "int64") % 1000;
  const Array wide = polynomial(polynomial(narrow / 1000, 15)[positions] / 1000, 38);
  const Activity used = activity_of([&] { materialize(wide[Range{.step = 1000}]); });
  EXPECT_GT(used.total_launches(), 1);
  EXPECT_LT(used.bytes_allocated, 100000);
}

TEST(Fusion, AFilterWritesACheapResultItself) {
  const Array x = materialize(unflatten(counting(6), from_json("[1, 2, 3]")));
  const Array kept = (x * 2)[x > 1.5] + 1;
  const Activity used = activity_of([&] { materialize(kept); });
  EXPECT_EQ(used.total_launches(), 1);
  EXPECT_EQ(to_json(kept), "[[], [5.0], [7.0, 9.0, 11.0]]");
}

TEST(Fusion, AFilterStillGivesItsPositionsToOtherFields) {
  const Array x = materialize(unflatten(counting(6), from_json("[1, 2, 3]")));
  const Array kept = zip({x, x * 2})[x > 1.5];
  EXPECT_EQ(to_json(materialize(kept["0"])), "[[], [2.0], [3.0, 4.0, 5.0]]");
  EXPECT_EQ(to_json(materialize(kept["1"] + local_index(kept))), "[[], [4.0], [6.0, 9.0, 12.0]]");
}

TEST(Fusion, WhatDependsOnAFiltersListsIsComputedAfterIt) {
  const Array x = materialize(unflatten(counting(6), from_json("[1, 2, 3]")));
  const auto kept = [&x] { return x[x > 1.5]; };
  const Array first = kept();
  EXPECT_EQ(to_json(materialize(first * num(first))), "[[], [2.0], [9.0, 12.0, 15.0]]");
  const Array second = kept();
  EXPECT_EQ(histogram(second + local_index(second), {.bins = 2, .range = {{0, 8}}}).counts(), (std::vector{2.0, 2.0}));
}

TEST(Fusion, AnExtremeSuppliesItsOwnMask) {
  const Array x = materialize(unflatten(counting(6), from_json("[1, 0, 5]")));
  for (const Array& lists : {x, materialize(mask(x, x > 0.5))}) {
    EXPECT_EQ(activity_of([&] { materialize(max(lists, {.axis = 1})); }).total_launches(), 1);
  }
  EXPECT_EQ(to_json(materialize(argmax(mask(x, x > 0.5), {.axis = 1}))), "[null, null, 4]");
}

TEST(Fusion, PairsOfALongListNeedNoTable) {
  for (const bool replacement : {false, true}) {
    constexpr std::int64_t kLength = 700;
    std::vector<std::int64_t> expected;
    for (std::int64_t a = 0; a < kLength; ++a) {
      for (std::int64_t b = replacement ? a : a + 1; b < kLength; ++b) expected.push_back(a * kLength + b);
    }
    const Array pairs = argcombinations(counting(kLength), 2, {.replacement = replacement, .axis = 0});
    EXPECT_EQ(digest(pairs["0"] * kLength + pairs["1"]), digest(from_host(host_buffer(expected))));
  }
  const Array x = counting(3000000);
  const Activity used = activity_of([&] {
    const Array pairs = argcombinations(x, 2, {.axis = 0});
    EXPECT_EQ(to_json(pairs[Range{2999998, 3000000}]), "[[0, 2999999], [1, 2]]");
  });
  EXPECT_LT(used.bytes_allocated, 100000000);
}

TEST(Fusion, TwoConstantsJoinWithoutMemory) {
  const Array joined = concatenate({full_like(counting(1000), 3), zeros_like(counting(500))});
  Array total = 0;
  EXPECT_EQ(activity_of([&] { total = materialize(sum(joined)); }).bytes_allocated, 4);
  EXPECT_EQ(to_json(total), "3000.0");
}

TEST(Strings, LongCommonPrefixesTakeFewKernels) {
  const std::string prefix(2000000, 'a');
  const Array x = from_list(Value::List{prefix + "b", prefix, "b", prefix + "a", prefix, prefix.substr(1) + "A"});
  EXPECT_LT(activity_of([&] { EXPECT_EQ(to_json(argsort(x)), "[5, 1, 4, 3, 0, 2]"); }).total_launches(), 1000);
}

TEST(Checks, APassedCheckIsRemembered) {
  const Array x = from_json("[[1, 2], [], [3]]");
  const Array y = from_json("[[4, 5], [], [6]]");
  EXPECT_EQ(activity_of([&] { x + x * 2; }).synchronizations, 0);
  EXPECT_EQ(activity_of([&] { x + y; }).synchronizations, 1);
  EXPECT_EQ(activity_of([&] { y - x; }).synchronizations, 0);
}

TEST(Checks, IndexesRememberTheListsThatTheyFit) {
  const Array x = from_json("[[3, 1, 2], [], [5, 4]]");
  const Array pairs = argcombinations(x, 2);
  for (const Array& index : {argsort(x), argmin(x, {.axis = 1, .keepdims = true}), pairs["0"], local_index(x)}) {
    EXPECT_EQ(activity_of([&] { (x * 2)[index]; }).total_launches(), 0) << index;
  }
  EXPECT_EQ(error_of([&] { from_json("[[1], [], [2, 3]]")[argsort(x)]; }), "index 1 is out of range: row 0 has 1 item");
  EXPECT_THAT(error_of([&] { x[argsort(x)[Range{.step = -1}]]; }), HasSubstr("row 2 has 2 items"));
}

TEST(Checks, RunAtTheCallAndNameTheFirstRow) {
  const Array x = from_json("[[[1]], [[2], [3, 4], [5]], [[6, 7]]]");
  EXPECT_EQ(error_of([&] { x + from_json("[[1], [1, 2], [1, 2]]"); }),
            "cannot broadcast: row 1 has 3 items in the first array and 2 in the second");
  EXPECT_EQ(error_of([&] { x + from_json("[[[1]], [[2], [3, 4, 5], [5]], [[6]]]"); }),
            "cannot broadcast: row 1 at [1] has 2 items in the first array and 3 in the second");
  EXPECT_EQ(error_of([&] { x.at({Range{}, 1}); }), "index 1 is out of range: row 0 has 1 item");
}

TEST(Backends, MixingThemIsAnErrorThatNamesBoth) {
  const Array x = from_list(Value::List{1, 2}, "reference");
  EXPECT_EQ(error_of([&] { x + to_backend(x, "cpu"); }),
            "add: one array is on backend \"reference\" and another on \"cpu\"; move one with to_backend");
}

TEST(Backends, LiteralsAndHostIndexesFollowTheArray) {
  const Array x = from_list(Value::List{10, 20, 30}, "reference");
  const Array picked = x[from_host(host_buffer(std::vector{2, 0}))] + from_list(Value::List{1, 2});
  EXPECT_EQ(picked.backend().name(), "reference");
  EXPECT_EQ(to_json(picked), "[31, 12]");
}

TEST(Backends, MovingBetweenHostBackendsCopiesNothing) {
  const Array x = materialize(counting(1000) + 1);
  const Backend reference("reference");
  const Activity before = reference.activity();
  materialize(to_backend(x, reference));
  EXPECT_EQ((reference.activity() - before).bytes_allocated, 0);
}

TEST(Backends, SettingsHaveOneSpelling) {
  EXPECT_EQ(Backend("cpu:0"), Backend("cpu"));
  EXPECT_EQ(Backend("cpu:0,threads=1").name(), "cpu:threads=1");
  EXPECT_THAT(error_of([] { Backend("cpu:threads=none"); }), HasSubstr("threads=N"));
  EXPECT_THAT(error_of([] { Backend("cpu:3"); }), HasSubstr("not usable"));
}

Array few_events() {
  const std::string lepton = R"({"pt": 40.0, "eta": 0.5, "phi": 1.0, "mass": 0.1, "charge": 1},
      {"pt": 45.0, "eta": 0.1, "phi": -2.0, "mass": 0.1, "charge": -1}, {"pt": 15.0, "eta": 1.1, "phi": 0.0, "mass": 0.1, "charge": 1})";
  const std::string jet = R"({"pt": 50.0, "eta": 0.5, "phi": 2.0, "mass": 5.0, "btag": 0.5})";
  const std::string event = R"({"MET": {"pt": 20.0, "phi": 0.0}, "Muon": [)" + lepton + R"(], "Electron": [)" + lepton +
                            R"(], "Jet": [)" + jet + "," + jet + "," + jet + "," + jet + "," + jet + "]}";
  return from_json("[" + event + "," + event + "," + event + "]");
}

struct Budget {
  const char* query;
  int launches;
  int synchronizations;
};

TEST(Queries, StayWithinTheirLaunchesAndSynchronizations) {
  for (const auto& [query, launches, synchronizations] :
       {Budget{"q1", 1, 1}, Budget{"q2", 1, 1}, Budget{"q3", 1, 1}, Budget{"q4", 3, 2}, Budget{"q5", 8, 5},
        Budget{"q6", 14, 8}, Budget{"q7", 10, 5}, Budget{"q8", 16, 10}, Budget{"dimuon", 6, 5}}) {
    std::stringstream text;
    text << std::ifstream(std::string(SERRATE_QUERIES "/") + query + ".query").rdbuf();
    const Array events = few_events();
    const Activity used = activity_of([&] { to_value(materialize(run_query(text.str(), {{"events", events}}))); });
    EXPECT_LE(used.total_launches(), launches) << query;
    EXPECT_LE(used.synchronizations, synchronizations) << query;
  }
}

}  // namespace
}  // namespace serrate
