// Measures sdk::kShortList: the cuda plugin's reduction with a thread for every list, against a warp for every list.
#include <cstdio>
#include <random>

#include "device_memory.hpp"
#include "kernels/reduce_plain.cuh"
#include "runtime/context.hpp"

namespace {

using namespace serrate::cuda;
namespace sdk = serrate::sdk;
using std::int64_t;

constexpr int64_t kItems = 200'000'000;

struct Lists {
  std::vector<int64_t> offsets{0};
  std::vector<Boundary> boundaries{{0, 0}};

  // Poisson lengths, cut off at one chunk.
  explicit Lists(int mean) {
    std::mt19937_64 random(mean);
    std::poisson_distribution<int> poisson(mean);
    std::vector<int> lengths(1 << 16);
    for (int& length : lengths) length = std::min(poisson(random), kChunk);
    while (offsets.back() + kChunk <= kItems) {
      offsets.push_back(offsets.back() + lengths[offsets.size() % lengths.size()]);
      if (offsets.back() - boundaries.back().item >= kLongestReduceSpan - mean) end_span();
    }
    end_span();
  }

  int64_t count() const { return std::ssize(offsets) - 1; }
  void end_span() { boundaries.push_back({count(), offsets.back()}); }
};

// The items are small whole numbers, so that every order gives the exact sum.
float item(int64_t index) { return static_cast<float>(static_cast<std::uint32_t>(index) * 2654435761U >> 22); }

template <class Reducer, int LaneList, class Expected>
double measure(const Lists& lists, const float* items, const Expected& expected) {
  const tuning::DeviceMemory offsets = tuning::to_device(lists.offsets);
  const tuning::DeviceMemory boundaries = tuning::to_device(lists.boundaries);
  std::vector<float> answers(lists.count(), -1);
  const tuning::DeviceMemory output = tuning::to_device(answers);
  const Reduction job{.lists = {static_cast<const int64_t*>(offsets.get()), lists.count()},
                      .length = lists.offsets.back(),
                      .span_count = std::ssize(lists.boundaries) - 1,
                      .boundaries = static_cast<const Boundary*>(boundaries.get()),
                      .answers = {output.get(), false}};
  const double milliseconds = tuning::device_milliseconds(
      [&] { stream_array<Reducer, LaneList><<<divide_up(job.span_count, kBlockWarps), kBlockThreads>>>(job, items); });
  tuning::require(cudaMemcpy(answers.data(), output.get(), answers.size() * sizeof(float), cudaMemcpyDeviceToHost));
  constexpr int kCheckEvery = 97;
  for (int64_t list = 0; list < lists.count(); list += kCheckEvery) {
    if (answers[list] != expected(lists.offsets[list], lists.offsets[list + 1]))
      throw std::runtime_error("wrong result");
  }
  return milliseconds;
}

float sum(int64_t start, int64_t stop) {
  float total = 0;
  for (int64_t index = start; index < stop; ++index) total += item(index);
  return total;
}

float largest(int64_t start, int64_t stop) {
  float best = -sdk::infinity<float>();
  for (int64_t index = start; index < stop; ++index) best = std::max(best, item(index));
  return best;
}

}  // namespace

int main() try {
  std::vector<float> host(kItems);
  for (int64_t index = 0; index < kItems; ++index) host[index] = item(index);
  const tuning::DeviceMemory memory = tuning::to_device(host);
  const auto* items = static_cast<const float*>(memory.get());
  using Sum = Folding<sdk::Sum<float>>;
  using Max = Choosing<float, true>;
  std::printf("mean length  sum: thread   warp  max: thread   warp  (ms for 200 million float32 items)\n");
  for (const int mean : {16, 24, 32, 48, 64, 96, 128, 192, 256, 512}) {
    const Lists lists(mean);
    std::printf("%11d %12.3f %6.3f %12.3f %6.3f\n", mean, measure<Sum, kChunk>(lists, items, sum),
                measure<Sum, 0>(lists, items, sum), measure<Max, kChunk>(lists, items, largest),
                measure<Max, 0>(lists, items, largest));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
