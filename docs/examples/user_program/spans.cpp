// Computes on a program's own vectors, and reads the result where it lies. spans.cu does the same on a GPU.
#include <iostream>
#include <serrate/operations.hpp>
#include <serrate/spans.hpp>

namespace sr = serrate;

int main() {
  const std::vector<float> pt{30, 12, 45, 8, 25};
  const std::vector<std::int32_t> counts{3, 0, 2};
  try {
    const sr::Array jets = sr::unflatten(sr::from_span(std::span(pt)), sr::from_span(std::span(counts)));
    const sr::SharedSpan<float> sums = sr::to_span<float>(sr::sum(jets[jets > 20], {.axis = 1}));

    std::cout << "sums:";
    for (const float sum : sums.items) std::cout << ' ' << sum;
    const bool is_shared = sr::to_span<float>(sr::flatten(jets)).items.data() == pt.data();
    std::cout << "\nthe jets are " << (is_shared ? "the vector itself" : "a copy") << '\n';
  } catch (const sr::Error& error) {
    std::cerr << "spans: " << error.what() << '\n';
    return 1;
  }
}
