// value.hpp, error.hpp, backend.hpp, array.hpp and histogram.hpp.
#include <algorithm>
#include <serrate/array.hpp>
#include <serrate/backend.hpp>
#include <serrate/error.hpp>
#include <serrate/histogram.hpp>
#include <serrate/value.hpp>
#include <sstream>

#include "support.hpp"

namespace released {
namespace {

using namespace serrate;
using std::int64_t;

TEST(Released, Values) {
  const Value::Tuple tuple{.items = {1, 2}};
  const Value::Bytes bytes{.data = "a"};
  const Value::Time time{.ticks = 5, .dtype = "timedelta64[s]"};
  EXPECT_TRUE((tuple == Value::Tuple{{1, 2}} && bytes == Value::Bytes{"a"} && time == Value::Time{5, time.dtype}));
  EXPECT_EQ(Value::Time{}.ticks, 0);

  const Value::List list = {Value::None{},    true,  -1,   ~std::uint64_t{0}, 0.5,   std::complex<double>(1, 2),
                            std::string("b"), bytes, time, Value::List{},     tuple, Value::Record{{"x", "c"}}};
  for (std::size_t k = 0; k < list.size(); ++k) {
    const Value::Variant& variant = list[k].variant();
    EXPECT_EQ(variant.index(), k);
  }
  EXPECT_TRUE(Value().is_none());
  EXPECT_EQ(Value(7U).get<int64_t>(), 7);
  EXPECT_EQ(Value(7).get_if<double>(), nullptr);

  Value copy = list.back();
  Value moved = std::move(copy);
  copy = moved;
  moved = Value(1);
  EXPECT_TRUE(copy == list.back() && moved != copy);
  EXPECT_EQ(to_json(moved), "1");
  static_assert(std::is_nothrow_move_constructible_v<Value> && std::is_nothrow_move_assignable_v<Value>);
}

TEST(Released, Errors) {
  int number = 0;
  for (const ErrorKind kind : {ErrorKind::value, ErrorKind::type, ErrorKind::index, ErrorKind::syntax, ErrorKind::io,
                               ErrorKind::memory, ErrorKind::backend}) {
    const Error error(kind, "words");
    const std::runtime_error& base = error;
    static_assert(noexcept(error.kind()));
    EXPECT_EQ(static_cast<int>(error.kind()), number++);
    EXPECT_STREQ(base.what(), "words");
  }
  EXPECT_THROW(json("[1]")["x"], Error);
}

TEST(Released, Backends) {
  const Backend reference = "reference";
  const Backend named = std::string("reference");
  Device& device = reference.device();
  EXPECT_TRUE(Backend(device) == named);
  const DefaultBackend scope(reference);
  const Backend chosen = {};
  const std::string& name = chosen.name();
  EXPECT_EQ(name, "reference");
  static_assert(!std::is_copy_constructible_v<DefaultBackend> && !std::is_copy_assignable_v<DefaultBackend>);

  const Activity before = chosen.activity();
  chosen.synchronize();
  EXPECT_EQ((chosen.activity() - before).synchronizations, 1);
  chosen.trim();
  const MemoryUse use = chosen.memory();
  EXPECT_TRUE(use.in_use == use.peak && use.pooled == 0);
  const MemoryUse ordered{1, 2, 3};
  EXPECT_TRUE(ordered.in_use == 1 && ordered.peak == 2 && ordered.pooled == 3);
  const Activity work = Activity{{{"map", 2}, {"sort", 3}}, 1, 2, 3, 4} - Activity{};
  EXPECT_TRUE(work.total_launches() == 5 && work.launches.at("map") == 2 && work.synchronizations == 1);
  EXPECT_TRUE(work.bytes_to_backend == 2 && work.bytes_to_host == 3 && work.bytes_allocated == 4);

  const std::vector<PluginInfo> all = backends();
  const auto found = std::ranges::find(all, "reference", &PluginInfo::name);
  ASSERT_NE(found, all.end());
  EXPECT_EQ(load_plugin(found->path), "reference");
  const PluginInfo info{"a", "b", true, "c", {"d"}};
  EXPECT_EQ(info.name + info.path + info.detail + info.variants.at(0), "abcd");
  EXPECT_TRUE(info.usable && !PluginInfo{}.usable);
}

TEST(Released, ArraysAndSubscripts) {
  for (const Array& literal : {Array(Value(1)), Array(1), Array(1.5F), Array(true), Array("a")}) {
    EXPECT_TRUE(literal.is_scalar());
  }
  const Array x = from_json(R"([{"a": [1, 2], "b": 3}, {"a": [4], "b": 5}])", {.backend = "reference"});
  EXPECT_EQ(x.length(), 2);
  EXPECT_EQ(x.type(), "2 * {a: var * int64, b: int64}");
  EXPECT_EQ(x.fields(), (std::vector<std::string>{"a", "b"}));
  EXPECT_EQ(x.backend().name(), "reference");
  const Array::State& state = x.state();
  EXPECT_EQ(Array(std::shared_ptr<const Array::State>(std::shared_ptr<void>(), &state)).length(), 2);

  EXPECT_EQ(text(x["b"][1]), "5");
  EXPECT_EQ(text(x[std::string("b")][int64_t{0}]), "3");
  EXPECT_EQ(text(x["b"][Range{}]), "[3,5]");
  EXPECT_EQ(text(x["b"][Range{1, -3, -1}]), "[5,3]");
  EXPECT_EQ(text(x["b"][Range{.start = 0, .stop = 1, .step = 1}]), "[3]");
  EXPECT_EQ(text(x["b"][from_list(Value::List{1})]), "[5]");
  EXPECT_EQ(text(x[Fields{.names = {"b"}}]), R"([{"b":3},{"b":5}])");
  EXPECT_EQ(text(x["a"].at({NewAxis{}, Ellipsis{}, 0})), "[[1,4]]");
  const Index::Variant entry = Index(Fields{{"a"}}).entry;
  EXPECT_EQ(entry.index(), 5U);

  std::ostringstream stream;
  stream << x;
  EXPECT_EQ(stream.str(), to_string(x));
  EXPECT_EQ(to_string(x), to_string(x, 20, 100));
  EXPECT_EQ(digest(to_backend(x, "cpu")), digest(x));
}

TEST(Released, Buffers) {
  const HostBuffer items = host_buffer<float>({1, 2});
  EXPECT_TRUE(items.dtype == "float32" && items.length == 2 && items.data != nullptr);
  EXPECT_EQ(text(from_host(HostBuffer{items.data, "float32", 1})), "[1.0]");
  EXPECT_EQ(from_host(items, "reference").backend().name(), "reference");
  EXPECT_EQ(text(from_list(Value::List{1, 2})), "[1,2]");
  EXPECT_EQ(from_list(Value::List{1}, "reference").backend().name(), "reference");

  const Buffers stored = to_buffers(from_host(items));
  const Buffers again{stored.form, stored.length, stored.buffers};
  EXPECT_EQ(text(from_buffers(again.form, again.length, again.buffers)), "[1.0,2.0]");
  const Generator generator = [&] { return host_buffer<float>({3, 4}); };
  const BufferMap lazy = {{stored.buffers.begin()->first, generator}};
  const Array x = from_buffers(stored.form, 2, lazy, "reference");
  EXPECT_TRUE(x.is_virtual());
  const Array computed = materialize(x);
  EXPECT_FALSE(computed.is_virtual());
  EXPECT_EQ(text(computed), "[3.0,4.0]");
}

TEST(Released, Histograms) {
  using Numbers = std::vector<double>;
  const Array x = json("[-1, 0.5, 1.5, 1.5, 9, 9]");
  EXPECT_EQ(histogram(x).counts().size(), 10U);
  const Histogram plain = histogram(x, {.bins = 2, .range = std::pair(0.0, 2.0), .weights = std::nullopt});
  const Numbers& edges = plain.edges();
  EXPECT_EQ(edges, (Numbers{0, 1, 2}));
  EXPECT_TRUE(!plain.is_weighted() && plain.underflow() == 1 && plain.overflow() == 2);
  EXPECT_EQ((plain + plain).counts(), (Numbers{2, 4}));
  EXPECT_EQ(text(plain.to_value()), R"({"counts":[1,2],"edges":[0.0,1.0,2.0],"underflow":1,"overflow":2})");
  EXPECT_EQ(to_string(plain), to_string(plain, 100));

  const Histogram weighted = histogram(x, HistogramOptions{edges, std::nullopt, Array(2.0)});
  EXPECT_EQ(weighted.variances(), (Numbers{4, 8}));
  const std::vector<int64_t>& state = weighted.state();
  Histogram copy = plain;
  EXPECT_TRUE(copy == plain && copy != weighted);
  copy = Histogram::from_state(edges, true, state);
  EXPECT_TRUE(copy == weighted);
}

}  // namespace
}  // namespace released
