// The guarantees of generated buffers.
#include <mutex>

#include "support.hpp"

namespace serrate {
namespace {

constexpr const char* kJets = R"({"class": "ListOffsetArray", "offsets": "i32", "form_key": "jets", "content": {
  "class": "RecordArray", "fields": ["pt", "eta"], "contents": [
    {"class": "NumpyArray", "primitive": "float32", "form_key": "pt"},
    {"class": "NumpyArray", "primitive": "float32", "form_key": "eta"}]}})";

using Calls = std::map<std::string, int>;

class Virtual : public testing::Test {
 protected:
  Array jets() {
    BufferMap buffers;
    for (const auto& entry : memory_) {
      buffers[entry.first] = Generator([this, name = entry.first] {
        const std::scoped_lock lock(mutex_);
        ++calls_[name];
        if (failures_ > 0 && failures_-- > 0) throw std::domain_error("the disk is away");
        return memory_.at(name);
      });
    }
    return from_buffers(kJets, 3, buffers);
  }

  std::map<std::string, HostBuffer> memory_{{"jets-offsets", host_buffer(std::vector{1, 3, 3, 4})},
                                            {"pt-data", host_buffer(std::vector{0.F, 10.F, 20.F, 30.F})},
                                            {"eta-data", host_buffer(std::vector{0.F, 1.F, -2.F, 0.5F})}};
  std::mutex mutex_;
  Calls calls_;
  int failures_ = 0;
};

TEST_F(Virtual, LookingAtAnArrayLoadsNothing) {
  const Array x = jets();
  EXPECT_EQ(x.type(), "3 * var * {pt: float32, eta: float32}");
  EXPECT_EQ(x.fields(), (std::vector<std::string>{"pt", "eta"}));
  EXPECT_EQ(to_string(x["pt"]), "[??,\n ??,\n ??]\ntype: 3 * var * float32");
  EXPECT_EQ(with_field(x, x["pt"] * 2, {"twice"}).type(), "3 * var * {pt: float32, eta: float32, twice: float32}");
  EXPECT_EQ(with_field(x, 13, {"flavor"})["flavor"].type(), "3 * var * int64");
  EXPECT_EQ(x[Range{1}][Range{.stop = -1}].length(), 1);
  EXPECT_EQ(with_field(x[Range{1}], x["pt"][Range{1}], {"copy"}).length(), 2);
  EXPECT_EQ(to_backend(x, "reference").backend().name(), "reference");
  EXPECT_TRUE(x.is_virtual());
  EXPECT_EQ(calls_, Calls{});
}

TEST_F(Virtual, NumLoadsOnlyOffsets) {
  EXPECT_EQ(to_json(num(jets())), "[2, 0, 1]");
  EXPECT_EQ(calls_, (Calls{{"jets-offsets", 1}}));
}

TEST_F(Virtual, SelectingRecordsLoadsOnlyTheFieldsThatAreRead) {
  const Array x = jets();
  EXPECT_EQ(to_json(combinations(to_packed(x[x["pt"] > 5]), 2)["1"]["pt"]), "[[20.0], [], []]");
  EXPECT_EQ(calls_, (Calls{{"jets-offsets", 1}, {"pt-data", 1}}));
}

TEST_F(Virtual, PrintingShowsWhatHasBeenLoaded) {
  const Array x = jets();
  materialize(x["pt"]);
  EXPECT_THAT(to_string(x), HasSubstr("[{pt: 30.0, eta: ??}]"));
  EXPECT_EQ(calls_.count("eta-data"), 0);
}

TEST_F(Virtual, RacingThreadsRunEachGeneratorOnce) {
  for (int round = 0; round < 200; ++round) {
    calls_.clear();
    const Array x = jets();
    const Array shared = x["pt"] * x["eta"];
    race([&](int thread) {
      const Array product = thread % 2 == 0 ? shared : x["eta"] * x["pt"];
      EXPECT_EQ(to_json(sum(product, {.axis = 1})), "[-30.0, 0.0, 15.0]");
    });
    ASSERT_EQ(calls_, (Calls{{"jets-offsets", 1}, {"pt-data", 1}, {"eta-data", 1}}));
  }
}

TEST_F(Virtual, AGeneratorThatThrowsCanBeRetried) {
  const Array pt = jets()["pt"];
  failures_ = 1;
  EXPECT_THROW(pt.to_list(), std::domain_error);
  EXPECT_TRUE(pt.is_virtual());
  EXPECT_EQ(to_json(pt), "[[10.0, 20.0], [], [30.0]]");
}

TEST_F(Virtual, AWrongDtypeNamesTheBufferAndDoesNotRunItsGeneratorAgain) {
  memory_["pt-data"] = host_buffer(std::vector{0.0, 1.0, 2.0, 3.0});
  const Array pt = jets()["pt"];
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_EQ(error_of([&] { pt.to_list(); }), "buffer \"pt-data\" holds float64 where float32 is expected");
  }
  EXPECT_EQ(calls_["pt-data"], 1);
}

TEST_F(Virtual, OffsetsAreCheckedAgainstTheirContentWhenThatArrives) {
  memory_["eta-data"].length = 3;
  const Array x = jets();
  EXPECT_EQ(to_json(num(x)), "[2, 0, 1]");
  EXPECT_EQ(error_of([&] { x["eta"].to_list(); }), "buffer \"eta-data\" has 3 items and needs 4");
}

TEST_F(Virtual, OffsetsAreCheckedForOrderWhenTheyArrive) {
  memory_["jets-offsets"] = host_buffer(std::vector{0, 3, 2, 1});
  const Array x = jets();
  EXPECT_EQ(error_of([&] { num(x).to_list(); }),
            "buffer \"jets-offsets\" is not valid: at item 1, a list runs from 3 to 2");
}

TEST_F(Virtual, AGeneratorIsReleasedOnceItHasRun) {
  auto token = std::make_shared<int>();
  const std::weak_ptr<int> watch = token;
  const Array x =
      from_buffers(R"({"class": "NumpyArray", "primitive": "int32", "form_key": "n"})", 1,
                   {{"n-data", Generator([held = std::move(token)] { return host_buffer(std::vector{7}); })}});
  EXPECT_FALSE(watch.expired());
  materialize(x);
  EXPECT_TRUE(watch.expired());
}

TEST(Forms, BadIndexesAndTagsAreRefusedInMemoryAndWhenGenerated) {
  const std::string leaf = R"({"class": "NumpyArray", "primitive": "int32", "form_key": "leaf"})";
  const auto refusal = [](const std::string& form, const std::map<std::string, HostBuffer>& memory) {
    BufferMap given{{"leaf-data", host_buffer(std::vector{1, 2})}};
    BufferMap generated = given;
    for (const auto& entry : memory) {
      given[entry.first] = entry.second;
      generated[entry.first] = Generator([buffer = entry.second] { return HostBuffer(buffer); });
    }
    std::string at_once = error_of([&] { from_buffers(form, 2, given); });
    const Array lazy = from_buffers(form, 2, generated);
    EXPECT_EQ(error_of([&] { lazy.to_list(); }), at_once);
    return at_once;
  };
  const std::string indexed = R"({"class": "IndexedArray", "index": "i32", "form_key": "n", "content": )" + leaf + "}";
  EXPECT_THAT(refusal(indexed, {{"n-index", host_buffer(std::vector{0, -1})}}),
              HasSubstr("at item 1, the index is -1"));
  EXPECT_THAT(refusal(indexed, {{"n-index", host_buffer(std::vector{0, 2})}}), HasSubstr("has 2 items and needs 3"));
  EXPECT_THAT(
      refusal(R"({"class": "ListArray", "starts": "i32", "stops": "i32", "form_key": "n", "content": )" + leaf + "}",
              {{"n-starts", host_buffer(std::vector{0, 2})}, {"n-stops", host_buffer(std::vector{1, 1})}}),
      HasSubstr("at item 1, a list runs from 2 to 1"));
  EXPECT_THAT(
      refusal(R"({"class": "UnionArray", "tags": "i8", "index": "i32", "form_key": "n", "contents": [)" + leaf + "," +
                  leaf + "]}",
              {{"n-tags", host_buffer(std::vector<std::int8_t>{0, 2})}, {"n-index", host_buffer(std::vector{0, 0})}}),
      HasSubstr("at item 1, the tag is 2 and the union has 2 types"));
}

TEST(Forms, MalformedFormsAreRefused) {
  EXPECT_THAT(error_of([] { from_buffers("{", 0, {}); }), HasSubstr("the form is not valid"));
  EXPECT_THAT(error_of([] { from_buffers(R"({"class": "Cube"})", 0, {}); }), HasSubstr("no class \"Cube\""));
  EXPECT_THAT(error_of([] { from_buffers(R"({"class": "EmptyArray"})", 2, {}); }), HasSubstr("EmptyArray"));
  EXPECT_THAT(error_of([] { from_buffers(kJets, 1, {}); }), HasSubstr("\"jets-offsets\" is missing"));
  EXPECT_THAT(error_of([] { from_buffers(std::string(100000, '['), 0, {}); }), HasSubstr("nested more than"));
}

}  // namespace
}  // namespace serrate
