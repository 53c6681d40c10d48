// The C++ side of histograms of several axes. tests/python/module/physics compares their bins with hist's.
#include <serrate/hist.hpp>

#include "support.hpp"

namespace serrate {
namespace {

TEST(Hist, BinsAreInRowMajorOrderWithTheirFlows) {
  const Array pt = from_list(Value::List{Value::List{20.0, 100.0}, Value::List{}, Value::List{70.0}});
  const Array weight = from_list(Value::List{0.5, 1.0, 2.0});
  const hist::Regular regular{2, 0, 100, {.underflow = false}};
  const Histogram h = hist::fill({hist::Category{{"up"}}, regular}, {"down", pt}, {.weight = weight});
  EXPECT_EQ(hist::extent(regular), 3);
  EXPECT_EQ((h + h).counts(), (std::vector<double>{0, 0, 0, 1, 4, 1}));
}

TEST(Hist, EachAxisNeedsAnArray) {
  EXPECT_EQ(error_of([] { hist::fill({hist::Boolean()}, {}); }), "fill: it needs one array for each axis");
}

}  // namespace
}  // namespace serrate
