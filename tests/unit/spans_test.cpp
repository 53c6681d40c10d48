// Arrays over the caller's memory. The tests on other backends use the default one, so CTest repeats them on a plugin
// with private memory.
#include <gmock/gmock.h>

#include <array>
#include <serrate/operations.hpp>
#include <serrate/spans.hpp>

namespace serrate {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Spans, AHostBackendSharesMemoryInBothDirections) {
  const std::array<std::int16_t, 4> items{1, 2, 3, 4};
  const Array array = from_span(std::span(items), {.backend = "cpu"});
  EXPECT_EQ(array.type(), "4 * int16");
  EXPECT_EQ(to_span<std::int16_t>(array).items.data(), items.data());
  EXPECT_EQ(to_device<std::int16_t>(array[Range{1}]).items.data(), &items[1]);
}

TEST(Spans, AResultOutlivesItsArray) {
  const std::vector<double> items{1, 2, 3};
  const SharedSpan<double> doubled = to_span<double>(from_span(std::span(items)) * 2);
  const SharedSpan<bool> large = to_span<bool>(from_span(std::span(items)) > 1);
  EXPECT_THAT(doubled.items, ElementsAre(2, 4, 6));
  EXPECT_THAT(large.items, ElementsAre(false, true, true));
}

TEST(Spans, BackendMemoryGoesOutAndComesBackInPlace) {
  const SharedSpan<std::int64_t> lent = to_device<std::int64_t>(from_list(Value::List{5, 6, 7}) + 1);
  const Activity before = Backend().activity();
  const Array back = from_device(lent.items.data() + 1, 2, {.owner = lent.owner});
  EXPECT_EQ(to_device<std::int64_t>(back).items.data(), lent.items.data() + 1);
  EXPECT_EQ((Backend().activity() - before).bytes_allocated, 0);
  EXPECT_THAT(to_span<std::int64_t>(back).items, ElementsAre(7, 8));
}

TEST(Spans, MemoryThatIsFilledAgainGivesNewResults) {
  std::vector<float> items(3);
  for (const float value : {1.0F, 2.0F}) {
    items.assign(3, value);
    EXPECT_EQ(sum(from_span(std::span(items))).to_list(), Value(3.0 * value));
  }
}

TEST(Spans, TheOwnerGoesWithTheLastArrayThatNeedsIt) {
  auto items = std::make_shared<const std::vector<float>>(1000, 2.0F);
  const std::weak_ptr<const void> watch = items;
  const Array squares = [&] {
    const Array array = from_span(std::span(*items), {.backend = "cpu", .owner = items});
    items = nullptr;
    return array * array;
  }();
  EXPECT_FALSE(watch.expired());
  EXPECT_EQ(to_span<float>(squares).items.back(), 4);
  EXPECT_TRUE(watch.expired());
}

TEST(Spans, NoItemsNeedNoMemory) {
  EXPECT_TRUE(to_span<float>(from_span(std::span<const float>())).items.empty());
  EXPECT_TRUE(to_device<float>(from_device<float>(nullptr, 0)).items.empty());
  EXPECT_THAT([] { from_device<float>(nullptr, 3); }, ThrowsMessage<Error>(HasSubstr("no memory for 3 items")));
}

TEST(Spans, AnotherTypeIsRefusedWithTheWayToIt) {
  const auto refusal = [](const Value& value) { return [=] { to_span<double>(from_list(value)); }; };
  EXPECT_THAT(refusal(Value::List{1}), ThrowsMessage<Error>(HasSubstr("holds int64, not float64; values_astype")));
  EXPECT_THAT(refusal(Value::List{1.0, Value()}), ThrowsMessage<Error>(HasSubstr("fill_none")));
  EXPECT_THAT(refusal(Value::List{Value(Value::List{1.0})}), ThrowsMessage<Error>(HasSubstr("flatten")));
  EXPECT_THAT(refusal(1.0), ThrowsMessage<Error>(HasSubstr("to_list")));
}

}  // namespace
}  // namespace serrate
