// Histograms by integer atomics, spread over several copies of the table so that threads seldom meet.
#include <algorithm>
#include <serrate/sdk/histogram.hpp>

#include "kernels.hpp"
#include "reader.hpp"

namespace serrate::kokkos {
namespace {

// One for each thread of a large host.
constexpr int64_t kMostCopies = 128;

// Copies are padded to whole cache lines.
constexpr int64_t kWordsPerLine = 8;

using Counter = unsigned long long;  // The type of a device's own 64-bit atomics.

}  // namespace

void histogram(Context& context, const serrate_histogram_args& args) {
  const int64_t length = args.program->length;
  const bool weighted = args.program->result_count == 2;
  const int type = result_type(*args.program);
  const int64_t width = weighted ? SERRATE_WEIGHT_LIMBS : 1;
  const int64_t words = (args.bins + 2) * width;
  const int64_t stride = divide_up(words, kWordsPerLine) * kWordsPerLine + kWordsPerLine;
  // Clearing and adding up the copies should cost less than filling them.
  const int64_t copies = std::clamp<int64_t>(length / (8 * stride), 1, kMostCopies);
  const int64_t items_per_copy = divide_up(length, copies);

  const Temporary<Counter> storage(context, copies * stride);
  Counter* tables = storage.data();
  for_each(
      context, "serrate::histogram::clear", copies * stride, kItemsPerSpan,
      KOKKOS_LAMBDA(int64_t at) { tables[at] = 0; });
  const StagedProgram staged(context, *args.program);
  const Program* program = staged.get();
  const sdk::UniformBins bins(args.bins, args.low, args.high);
  for_spans(
      context, "serrate::histogram::fill", length, kItemsPerSpan, KOKKOS_LAMBDA(int64_t begin, int64_t end) {
        // A host thread takes a contiguous share of the items; device threads that run together take neighbours.
        Counter* table = tables + (kOnHost ? begin / items_per_copy : begin % copies) * stride;
        Reader reader(program);
        for (int64_t i = begin; i < end; ++i) {
          reader.seek(i);
          if (!reader.present()) continue;
          const int64_t slot = type == SERRATE_INT64 ? reader.result<int64_t>()
                                                     : bins.slot(type == SERRATE_FLOAT32 ? reader.result<float>()
                                                                                         : reader.result<double>());
          if (slot < 0 || slot >= bins.count + 2) continue;
          Counter* sums = table + slot * width;
          const auto add = [sums](int limb, int64_t amount) {
            Kokkos::atomic_add(sums + limb, static_cast<Counter>(amount));
          };
          weighted ? sdk::add_weight(reader.result<double>(1), add) : add(0, 1);
        }
      });
  for_each(
      context, "serrate::histogram::add", words, kItemsPerSpan, KOKKOS_LAMBDA(int64_t at) {
        Counter sum = 0;
        for (int64_t copy = 0; copy < copies; ++copy) sum += tables[copy * stride + at];
        args.output[at] = static_cast<int64_t>(sum);
      });
}

}  // namespace serrate::kokkos
