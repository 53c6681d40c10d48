// A query that runs part by part gives the whole's bits, or is refused.
#include <future>
#include <serrate/stream.hpp>
#include <set>

#include "support.hpp"

namespace serrate {
namespace {

using Inputs = std::map<std::string, Array>;

Array array_of(const std::string& query) { return std::get<Array>(run_query("to_packed(" + query + ")", {}).value); }

// Six rows of each kind of type. Three of anything makes NumPy's rule apply across rows in a part of three.
Array sample() {
  static const Array rows = array_of(R"(zip({
    "flat": [3, 1, 2, 0, 1, 2], "flag": [True, False, True, True, False, True], "maybe": [1.5, None, 0.1, 7, None, -2],
    "lists": [[3, 1, 2], [], [0.1, 0.1], [5], [2, 2, 9], [1]], "picks": [[2, 0], [], [1], [0, 0], [-1], []],
    "gaps": [[1, None, 2], None, [None, 4], [0], [7, 7, 8], None],
    "deep": [[[1, 2], [], [3]], [], [[4], [5, 6]], [[]], [[7], [8], [9]], [[0]]],
    "grid": to_regular([[1, 2, 0], [2, 1, 1], [0, 0, 2], [1, 0, 2], [2, 2, 0], [0, 1, 1]]),
    "words": ["b", "a", "", "b", "cc", "a"], "mixed": [1, [2], 3, [], [4, 5], 6],
    "pairs": [[{"a": 1, "b": 2}], [], [{"a": 3, "b": 4}, {"a": 5, "b": 6}], [], [], [{"a": 7, "b": 8}]],
    "uneven": zip({"a": [1, 0, 5, 2, 2, 4], "b": [[1], [], [3, 2], [0], [], [6]]}, depth_limit=1),
  }, depth_limit=1))");
  return rows;
}

const Inputs& others() {
  static const Inputs inputs{{"three", array_of("[2, 0, 1]")}, {"six", array_of("[1, 0, 2, 2, 1, 0]")}};
  return inputs;
}

std::string streamed(const std::string& query, const std::vector<std::int64_t>& cuts) {
  const SplitQuery split(query, "x", sample(), others());
  std::vector<Result> parts;
  for (std::size_t k = 1; k < cuts.size(); ++k) parts.push_back(split.run(sample()[Range{cuts[k - 1], cuts[k]}]));
  return digest(split.combine(parts));
}

std::string whole(const std::string& query) {
  Inputs inputs = others();
  inputs.emplace("x", sample());
  return digest(run_query(query, inputs));
}

// Returns whether streaming gave an answer, which it then requires to be right.
bool is_answered(const std::string& query) {
  bool answered = false;
  for (const std::vector<std::int64_t>& cuts : {std::vector<std::int64_t>{0, 3, 6}, {0, 1, 1, 2, 6}}) {
    std::string found;
    if (error_of([&] { found = streamed(query, cuts); }) != "no error") break;
    std::string expected;
    const std::string error = error_of([&] { expected = whole(query); });
    EXPECT_EQ(found, expected) << query << ": " << error;
    answered = true;
  }
  return answered;
}

std::string filled_in(std::string text, char mark, const std::string& value) {
  for (std::size_t at = text.find(mark); at != std::string::npos; at = text.find(mark)) text.replace(at, 1, value);
  return text;
}

int count_answered(const std::vector<std::string>& patterns) {
  int answered = 0;
  for (const std::string& pattern : patterns) {
    for (const std::string& field : sample().fields()) answered += is_answered(filled_in(pattern, '#', "x." + field));
  }
  return answered;
}

TEST(Stream, NoFunctionIsAnsweredWrongly) {
  std::vector<std::string> calls;
  for (const char* first : {"#", "#, 2", "#, #", "#, x.flat", "x.lists, #", "#, three", "three, #", "#, six", "#, [1]",
                            "[#, #]", "[#, six]", "#, 1, 0", "x.flag, #, three"}) {
    for (const char* axis : {"", ", axis=None", ", axis=0", ", axis=1", ", axis=-1", ", axis=-2"}) {
      calls.push_back(std::string("@(") + first + axis + ")");
    }
  }
#define SERRATE_NAME(name) #name,
  const std::set<std::string> ufuncs{SERRATE_UNARY_UFUNCS(SERRATE_NAME) SERRATE_BINARY_UFUNCS(SERRATE_NAME)};
#undef SERRATE_NAME
  int answered = 0;
  for (const std::string& name : query_functions()) {
    if (ufuncs.contains(name) && name != "negative" && name != "add") continue;
    for (const std::string& call : calls) {
      // A call that does not fit the signature fails alike for every input.
      const std::string pattern = filled_in(call, '@', name);
      const std::string error = error_of([&] { whole(filled_in(pattern, '#', "x.lists")); });
      const auto says = [&error](const char* words) { return error.find(words) != std::string::npos; };
      if (!says("no argument") && !says("by position") && !says("is missing") && !says("given twice")) {
        answered += count_answered({pattern});
      }
    }
  }
  EXPECT_GT(answered, 1500);
}

TEST(Stream, NoSubscriptOrOperatorIsAnsweredWrongly) {
  std::vector<std::string> patterns{"# + x.grid",     "# * three",           "# - six",       "# + x.flat[x.flag]",
                                    "#.mask[x.flag]", "six.mask[#]",         "three[#]",      "six[#]",
                                    "x[#]",           "x.lists[#]",          "x.grid[#]",     "x.grid[:, #]",
                                    "[#][0]",         "sum([#, #], axis=1)", "a, b, c = #; a"};
  for (const char* first : {":", "0", "1:", ":9", "::-1", "...", "None", "three", "x.flag", "x.flat", "x.picks", "'a'",
                            "x.grid > 0", "x.maybe > 0", "six > 0", "[]"}) {
    for (const char* second : {"", ", 0", ", :1", ", ..., :1", ", None", ", three", ", x.flat", ", 'a'", ", :1, :1"}) {
      patterns.push_back(std::string("#[") + first + second + "]");
    }
  }
  EXPECT_GT(count_answered(patterns), 200);
}

TEST(Stream, WorkWithinRowsIsAccepted) {
  for (const char* query :
       {"x[x.flag].lists[:, ::-1]", "sum(x.lists, axis=-1) + x.flat", "x.grid * three", "three[x.flat % 3]",
        "six[x.picks]", "x.lists[argmax(x.lists, axis=1, keepdims=True)]", "x.deep[..., :1]", "isin(x.lists, three)",
        "unflatten(flatten(x.lists), num(x.lists))", "group_by(x.lists, x.lists > 1)", "mean(x.lists, x.flat, axis=-1)",
        "{'h': histogram(x.lists, bins=3, range=(0, 9), weights=x.maybe), 'rows': x.words, 'same': (sum(six), 'a')}",
        "histogram(x.flat, bins=(0, 1, 5)) + histogram(x.gaps, bins=[0, 1, 5])", "len(fields(x)), len(unzip(x))"}) {
    EXPECT_EQ(streamed(query, {0, 1, 1, 4, 6}), whole(query)) << query;
  }
}

TEST(Stream, ARefusalGivesItsReasonAndItsPlace) {
  const std::map<std::string, std::string> reasons{
      {"sort(x.flat)", "1:1: cannot stream: sort with axis=-1 works across rows"},
      {"y = x.lists\ny - mean(y)", "2:5: cannot stream: mean with axis=None works across rows"},
      {"x[:3]", "the subscript picks rows by position"},
      {"x[x.flat]", "an array of positions picks among all rows"},
      {"len(x)", "len needs all rows at once"},
      {"histogram(x.flat)", "histogram needs range= or edges"},
      {"histogram(x.flat, range=(0, 1)).counts", "a histogram can only be added to another"},
      {"histogram(x.flat, range=(0, 1)) + histogram(six, range=(0, 1))", "would count in each part"},
      {"histogram(six, bins=x.flat)", "the other arguments of histogram must be the same for all rows"},
      {"x.flat + six", "an array that is not streamed"},
      {"x.grid + x.flat", "as in NumPy"},
      {"concatenate([x.flat, x.flat])", "concatenate with axis=0 works across rows"},
      {"ravel(x.pairs)", "does not keep the order"},
  };
  for (const auto& entry : reasons) {
    EXPECT_THAT(error_of([&] { SplitQuery(entry.first, "x", sample(), others()); }), HasSubstr(entry.second));
  }
  // A part of one row would broadcast.
  EXPECT_THAT(error_of([] { streamed("x.flat[x.flag] + x.flat", {0, 2}); }), HasSubstr("not have the same rows"));
}

TEST(Stream, AnyGroupingOfPartsGivesTheSameBits) {
  const std::string text =
      "w = to_packed([1e30, 0.1, -1e30, 1e-30])\nhistogram(x.flat * 0, bins=2, range=(0, 4), weights=w[x.flat]), "
      "x.gaps";
  const SplitQuery split(text, "x", sample());
  std::vector<Result> rows;
  for (std::int64_t row = 0; row < 6; ++row) rows.push_back(split.run(sample()[Range{row, row + 1}]));
  const std::span all(rows);
  const std::vector halves{split.combine(all.first(1)), split.combine({}), split.combine(all.subspan(1))};
  EXPECT_EQ(digest(split.combine(halves)), whole(text));
  EXPECT_THAT(error_of([&] { split.combine(std::vector{Result{sample()}}); }), HasSubstr("not from this query"));
}

Dataset rows_as_files(const FileOpener& open) { return {{"0", "1", "2", "3", "4", "5"}, open}; }

OpenedFile row_named(const std::string& path) { return sample()[Range{std::stoi(path), std::stoi(path) + 1}]; }

TEST(Stream, PartsOverlapAndComeInOrder) {
  if (std::getenv("SERRATE_THREADS") != nullptr) GTEST_SKIP() << "SERRATE_THREADS limits the parts at once";
  // The first part cannot be read until the third has been.
  std::promise<void> third_was_read;
  bool is_listed = false;
  const Dataset dataset = rows_as_files([&](const std::string& path) {
    if (is_listed && path == "2") third_was_read.set_value();
    if (is_listed && path == "0") {
      EXPECT_EQ(third_was_read.get_future().wait_for(std::chrono::seconds(60)), std::future_status::ready);
    }
    return row_named(path);
  });
  is_listed = true;
  std::vector<std::int64_t> done;
  const auto note = [&done](const Progress& progress) {
    EXPECT_EQ(progress.rows, 6);
    if (done.empty() || done.back() != progress.rows_done) done.push_back(progress.rows_done);
  };
  const Result result = stream_query(SplitQuery("x.flat", "x", dataset.blank()), dataset, {.progress = note});
  EXPECT_EQ(to_json(to_value(result)), "[3, 1, 2, 0, 1, 2]");
  EXPECT_THAT(done, testing::ElementsAre(0, 1, 2, 3, 4, 5, 6));
}

TEST(Stream, TheFirstPartToFailIsNamedAndProgressCanStopTheRun) {
  const Dataset dataset = rows_as_files(row_named);
  EXPECT_THAT(error_of([&] { stream_query(SplitQuery("x.lists[:, 1]", "x", dataset.blank()), dataset); }),
              HasSubstr("in the part of 1 that begins at row 0: query:1:8: index 1 is out of range"));
  const auto stop = [](const Progress& progress) {
    if (progress.parts_done == 2) throw Error(ErrorKind::value, "enough");
  };
  EXPECT_EQ(error_of([&] { stream_query(SplitQuery("x", "x", dataset.blank()), dataset, {.progress = stop}); }),
            "enough");
}

}  // namespace
}  // namespace serrate
