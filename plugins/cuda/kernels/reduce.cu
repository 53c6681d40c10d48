// Reduces lists in three stages: divide the work into spans, stream them, and combine the chunks of long lists.
#include <algorithm>

#include "kernels/kernels.hpp"
#include "kernels/reduce_plain.cuh"
#include "kernels/run.hpp"
#include "runtime/transfer.hpp"

namespace serrate::cuda {
namespace {

constexpr int kCombineThreads = 1024;

// A merge path: span k begins after k * size items and list ends, or at the next chunk from there.
// In place of null offsets it writes `whole`.
__global__ void find_boundaries(const serrate_lists lists, const Reduction job, int size, Boundary* boundaries,
                                std::int64_t* whole) {
  const std::int64_t span = thread_in_grid();
  if (span < 2) {
    job.long_lists.counts[span] = 0;
    whole[span] = span * job.length;
  }
  if (span > job.span_count) return;
  const auto start_of = [&](std::int64_t list) {
    return list >= lists.count ? job.length : sdk::list_start(lists, list);
  };
  const std::int64_t diagonal = smaller(span * size, job.length + lists.count);
  // The time goes to waiting, so each round probes several lists at once.
  constexpr int kWays = 4;
  std::int64_t list = 0;
  for (std::int64_t high = lists.count; list < high;) {
    const std::int64_t stride = (high - list + kWays - 1) / kWays;
    int ended = 0;
#pragma unroll
    for (int k = 1; k < kWays; ++k) {
      const std::int64_t next = list + k * stride;
      ended += (next <= high) & (start_of(smaller(next, high)) + next <= diagonal);
    }
    list += ended * stride;
    if (ended < kWays - 1) high = smaller(high, list + stride - 1);
  }
  const std::int64_t start = start_of(list);
  const std::int64_t stop = start_of(list + 1);
  const std::int64_t item = start + (diagonal - list - start + kChunk - 1) / kChunk * kChunk;
  boundaries[span] = item > start && item >= stop ? Boundary{list + 1, stop} : Boundary{list, item};
}

// The subtree over every stride-th total from `first`, up to kWarpTotals of them, in lane 0.
template <class Reducer>
SERRATE_DEVICE auto warp_combine(const typename Reducer::Total* totals, std::int64_t count, std::int64_t first,
                                 std::int64_t stride) {
  constexpr int kEach = LongLists::kWarpTotals / kWarpSize;
  typename Reducer::Total mine[kEach];
#pragma unroll
  for (int k = 0; k < kEach; ++k) {
    const std::int64_t at = first + (lane_id() * kEach + k) * stride;
    mine[k] = at < count ? totals[at] : Reducer::nothing();
  }
#pragma unroll
  for (int step = 1; step < kEach; step *= 2) {
#pragma unroll
    for (int k = 0; k < kEach; k += 2 * step) mine[k] = Reducer::combine(mine[k], mine[k + step]);
  }
#pragma unroll 1
  for (int step = 1; step < kWarpSize; step *= 2)
    mine[0] = Reducer::combine(mine[0], Reducer::from_above(mine[0], step));
  return mine[0];
}

// The lowest subtrees of the only list, which would keep one block busy for long. A warp takes each.
template <class Reducer>
__global__ void combine_lowest(const Reduction job) {
  auto* totals = job.long_lists.totals_of<typename Reducer::Total>(0);
  const std::int64_t count = (job.length + kChunk - 1) / kChunk;
  const std::int64_t first = warp_in_grid() * LongLists::kWarpTotals;
  const auto total = warp_combine<Reducer>(totals, count, first, 1);
  if (lane_id() == 0 && first < count) totals[first] = total;
}

// `combined` totals at a time have been combined already.
template <class Reducer>
__global__ void __launch_bounds__(kCombineThreads) combine_chunks(const Reduction job, std::int64_t combined) {
  using Total = typename Reducer::Total;
  const LongLists& queue = job.long_lists;
  const auto chunks_of = [&](std::int64_t list) {
    return (job.lists.offsets[list + 1] - job.lists.offsets[list] + kChunk - 1) / kChunk;
  };
  for (std::int64_t k = blockIdx.x; k < queue.counts[1]; k += gridDim.x) {
    const std::int64_t list = queue.lists[queue.capacity - 1 - k];
    const std::int64_t count = chunks_of(list);
    Total* totals = queue.totals_of<Total>(job.lists.offsets[list]);
    // Each subtree's total replaces its first leaf.
    for (std::int64_t stride = combined; stride < count; stride *= LongLists::kWarpTotals) {
      const std::int64_t reach = stride * LongLists::kWarpTotals;
      for (std::int64_t first = warp_in_block() * reach; first < count; first += kCombineThreads / kWarpSize * reach) {
        const Total total = warp_combine<Reducer>(totals, count, first, stride);
        if (lane_id() == 0) totals[first] = total;
      }
      __syncthreads();
    }
    if (threadIdx.x == 0) Reducer::answer(job.answers, list, totals[0]);
  }
  for (std::int64_t k = warp_in_grid(); k < queue.counts[0]; k += warps_in_grid()) {
    const std::int64_t list = queue.lists[k];
    const Total total = warp_combine<Reducer>(queue.totals_of<Total>(job.lists.offsets[list]), chunks_of(list), 0, 1);
    if (lane_id() == 0) Reducer::answer(job.answers, list, total);
  }
}

// The rule is serial, so a thread takes a list. It goes on from the item of rank `done`, and sets `unfinished` if that
// leaves some for another launch.
template <class T>
__global__ void multiply_complex(const serrate_lists lists, std::int64_t length, std::int64_t done, const T* real,
                                 const T* imaginary, const sdk::Bool* present, T* real_products, T* imaginary_products,
                                 int* unfinished) {
  const std::int64_t list = thread_in_grid();
  if (list >= lists.count) return;
  const std::int64_t start = sdk::list_start(lists, list) + done;
  const std::int64_t left = sdk::list_stop(lists, list, length) - start;
  if (done > 0 && left <= 0) return;
  sdk::ComplexProduct<T> product;
  if (done > 0) product = {real_products[list], imaginary_products[list]};
  for (std::int64_t i = start; i < start + smaller(left, std::int64_t{kLongestSerialRun}); ++i) {
    if (present == nullptr || present[i] != 0) product.multiply(real[i], imaginary[i]);
  }
  real_products[list] = product.real;
  imaginary_products[list] = product.imaginary;
  if (left > kLongestSerialRun) atomicOr(unfinished, 1);
}

template <class T>
void reduce_complex(Context& context, const serrate_reduce_args& args) {
  serrate_program program = *args.program;
  const bool masked = program.present != SERRATE_NO_VALUE;
  const Scratch<T> real(context, program.length);
  const Scratch<T> imaginary(context, program.length);
  const Scratch<sdk::Bool> present(context, masked ? program.length : 0);
  const std::int32_t results[] = {program.results[0], program.results[1], program.present};
  const serrate_output outputs[] = {
      {real.get(), sdk::kValueType<T>}, {imaginary.get(), sdk::kValueType<T>}, {present.get(), SERRATE_BOOL}};
  program.results = results;
  program.result_count = masked ? 3 : 2;
  program.present = SERRATE_NO_VALUE;
  map(context, {sizeof(serrate_map_args), &program, outputs});
  const Scratch<int> flag(context, 1);
  int unfinished = 1;
  for (std::int64_t done = 0; unfinished != 0; done += kLongestSerialRun) {
    context.zero(flag.get(), sizeof unfinished);
    launch(context, multiply_complex<T>, {divide_up(args.lists.count, kBlockThreads), kBlockThreads}, args.lists,
           program.length, done, real.get(), imaginary.get(), present.get(), static_cast<T*>(args.output),
           static_cast<T*>(args.imaginary), flag.get());
    if (done + kLongestSerialRun >= program.length) break;
    download(context, &unfinished, flag.get(), sizeof unfinished);
  }
}

}  // namespace

void reduce(Context& context, const serrate_reduce_args& args) {
  const serrate_program& program = *args.program;
  const int type = result_type(program);
  if (args.lists.count == 0) return;
  if (args.reducer == SERRATE_REDUCE_COMPLEX_PRODUCT) {
    return type == SERRATE_FLOAT32 ? reduce_complex<float>(context, args) : reduce_complex<double>(context, args);
  }

  const std::int64_t work = program.length + args.lists.count;
  const auto span_size = static_cast<int>(
      std::clamp<std::int64_t>(work / (kSpansPerProcessor * context.processors()), kTile, kLongestReduceSpan));
  const std::int64_t span_count = divide_up(work, span_size);
  const std::int64_t chunks = program.length / kChunk;
  const std::int64_t most_long_lists = std::min(chunks, args.lists.count);
  const Scratch<Boundary> boundaries(context, span_count + 1);
  const Scratch<std::int64_t> words(context, 4 + most_long_lists);
  std::int64_t* whole = words.get();
  std::int64_t* queue = words.get() + 2;
  const Scratch<char> totals(context, 2 * chunks * kTotalBytes);
  const Reduction job{
      .lists = {args.lists.offsets == nullptr ? whole : args.lists.offsets, args.lists.count},
      .length = program.length,
      .span_count = span_count,
      .boundaries = boundaries.get(),
      .long_lists = {queue, queue + 2, most_long_lists, totals.get()},
      .answers = {args.output, args.reducer == SERRATE_REDUCE_ARGMIN || args.reducer == SERRATE_REDUCE_ARGMAX,
                  args.found},
      .reducer = args.reducer,
      .type = type};

  launch(context, find_boundaries, {divide_up(span_count + 1, kBlockThreads), kBlockThreads}, args.lists, job,
         span_size, boundaries.get(), whole);
  const serrate_input* input = plain_input(program);
  if (input == nullptr) stream_program(context, program, job);
  with_reducer(args.reducer, type, [&]<class Reducer>(std::type_identity<Reducer>) {
    if (input != nullptr) {
      launch(context, stream_array<Reducer>, {divide_up(span_count, kBlockWarps), kBlockThreads}, job,
             static_cast<const typename Reducer::Value*>(input->data));
    }
    const std::int64_t subtrees = divide_up(divide_up(program.length, kChunk), LongLists::kWarpTotals);
    const bool is_giant = args.lists.count == 1 && subtrees > kCombineThreads / kWarpSize;
    if (is_giant) launch(context, combine_lowest<Reducer>, {divide_up(subtrees, kBlockWarps), kBlockThreads}, job);
    const std::int64_t blocks = std::min<std::int64_t>(most_long_lists, context.processors());
    launch(context, combine_chunks<Reducer>, {blocks, kCombineThreads}, job, is_giant ? LongLists::kWarpTotals : 1);
  });
}

}  // namespace serrate::cuda
