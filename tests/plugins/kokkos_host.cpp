#include <gtest/gtest.h>

#include <Kokkos_Core.hpp>
#include <serrate/io.hpp>
#include <serrate/operations.hpp>

namespace serrate {
namespace {

int sum_below(int count) {
  int total = 0;
  Kokkos::parallel_reduce(
      "host", count, KOKKOS_LAMBDA(int index, int& sum) { sum += index; }, total);
  return total;
}

TEST(Kokkos, ThePluginWorksInAProgramThatInitialisesAndFinalisesIt) {
  Kokkos::initialize();
  EXPECT_EQ(sum_below(5), 10);
  const Array sorted = sort(from_json("[[3, 1, 2], [], [5, 4]]", {.backend = "kokkos"}) * 2);
  EXPECT_EQ(to_json(sorted), "[[2, 4, 6], [], [8, 10]]");
  EXPECT_EQ(sum_below(6), 15);
  // The array outlives Kokkos.
  Kokkos::finalize();
}

}  // namespace
}  // namespace serrate
