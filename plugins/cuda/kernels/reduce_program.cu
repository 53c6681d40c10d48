// The reduction of a program's result, with each tile as a window.
#include "compiled/cache.hpp"
#include "interpreter/executable.hpp"
#include "interpreter/interpreter.cuh"
#include "kernels/run.hpp"
#include "runtime/reduce_stream.cuh"
#include "runtime/slices.hpp"

namespace serrate::cuda {
namespace {

struct NoSinks {
  template <Handler>
  static SERRATE_DEVICE void run(Machine& /*machine*/, const Operands& /*step*/, const Bytecode& /*code*/) {}
};

__global__ void __launch_bounds__(kBlockThreads, kReducingInterpreterBlocks)
    stream_tiles(const __grid_constant__ Reduction job, const __grid_constant__ Bytecode code) {
  const std::int64_t span = warp_in_grid();
  if (span >= job.span_count) return;
  const int slots = warp_in_block() * code.slot_bytes;
  ReduceStream stream(job, span);
  std::int64_t cursor = code.lists.offsets == job.lists.offsets ? stream.list() : kUnknownList;
  do {
    const Tile tile{stream.item(), smaller(stream.items_left(), kTile)};
    stream.prefetch_offsets(job);
    if (tile.count != 0) warp_interpret<NoSinks>(code, slots, tile, cursor);
    const void* items = shared_memory + slots + code.held_value * kSlotUnit;
    const auto* flags =
        code.held_flags == kNoSlot
            ? nullptr
            : reinterpret_cast<const std::uint32_t*>(shared_memory + slots + code.held_flags * kSlotUnit);
    const bool any_present =
        tile.count != 0 && (flags == nullptr || __any_sync(kWholeWarp, (flags[lane_id()] & kAllFlags) != 0));
    with_reducer(job.reducer, job.type, [&]<class Reducer>(std::type_identity<Reducer>) SERRATE_INLINE {
      stream.advance<Reducer>(job,
                              {static_cast<const typename Reducer::Value*>(items), tile.count, flags, any_present});
    });
  } while (stream.items_left() > 0);
}

// Calls queue(part) for each slice of the spans.
template <class Queue>
void divide(Context& context, const serrate_program& program, const Reduction& job, const Queue& queue) {
  const auto span_items = static_cast<int>(job.length / job.span_count + 1);
  in_slices(context, program, job.span_count, span_items, [&](std::int64_t first, std::int64_t last) {
    Reduction part = job;
    part.boundaries += first;
    part.span_count = last - first;
    queue(part);
  });
}

}  // namespace

void stream_program(Context& context, const serrate_program& program, const Reduction& job) {
  const Job task{.program = &program, .goal = Goal::kReduce, .reducer = job.reducer};
  if (auto kernel = compiled::find_kernel(context, task)) {
    serrate_lists lists = program.lists;
    return divide(context, program, job, [&](Reduction part) {
      void* arguments[] = {&part, &lists, kernel->source.words.data()};
      context.launch(kernel->function, divide_up(part.span_count, kBlockWarps), kBlockThreads, 0, arguments);
    });
  }
  const bool bits_show = job.reducer == SERRATE_REDUCE_MIN || job.reducer == SERRATE_REDUCE_MAX;
  std::uint64_t neutral = 0;
  with_reducer(job.reducer, job.type,
               [&]<class Reducer>(std::type_identity<Reducer>) { neutral = sdk::to_word(Reducer::neutral()); });
  const Executable executable(
      context, task, [&](Graph& graph) { graph.hold(bits_show ? graph.exact_result(0) : graph.result(0), neutral); });
  const int warps = executable.block_warps();
  divide(context, program, job, [&](const Reduction& part) {
    launch(context, stream_tiles, {divide_up(part.span_count, warps), warps * kWarpSize, executable.shared_bytes()},
           part, executable.code());
  });
}

}  // namespace serrate::cuda
