#include "columns.hpp"

#include <algorithm>
#include <serrate/sdk/plan.hpp>

#include "interpreter.hpp"

namespace serrate::kokkos {
namespace {

// A device reserves a kernel's registers for every thread that it could run, so most programs get a kernel with few.
constexpr int kFewRegisters = 32;

template <int Registers>
struct DeviceBatch {
  const Program* program;

  KOKKOS_INLINE_FUNCTION void operator()(int64_t batch) const {
    using Machine = SERRATE_SDK_TARGET::Interpreter<kDeviceBatch>;
    const int64_t begin = program->first + batch * kDeviceBatch;
    int64_t lists[kDeviceBatch] = {};
    if (program->uses_lists) {
      const int64_t* stops = program->lists.offsets + 1;
      int64_t list = program->landmarks[batch * kDeviceBatch / kLandmark];
      const int64_t last = program->landmarks[batch * kDeviceBatch / kLandmark + 1];
      list += sdk::bisect(stops + list, last - list, begin, true);
      for (int k = 0; k < kDeviceBatch; lists[k++] = list) {
        // Empty lists are passed in growing steps, since there may be very many.
        for (int64_t reach = 2; list < last && stops[list] <= begin + k; reach *= 2) {
          list += 1 + sdk::bisect(stops + list + 1, lesser(reach, last - list) - 1, begin + k, true);
        }
      }
    }
    Machine::Register registers[Registers];
    Machine::store(*program, registers, begin, lists);
  }
};

// A template, so that a host's build leaves it out.
template <int Few>
void store_on_device(Context& context, Program& program, int register_count) {
  const int64_t first = program.first;
  const int64_t length = program.end - first;
  const serrate_lists lists = program.lists;
  const int64_t landmark_count = program.uses_lists ? divide_up(length, kLandmark) + 1 : 0;
  const Temporary<int64_t> storage(context, landmark_count);
  int64_t* landmarks = storage.data();
  program.landmarks = landmarks;
  const Temporary<Program> copy(context, 1);
  copy_bytes(copy.data(), &program, sizeof program, SERRATE_COPY_FROM_HOST);
  for_each(
      context, "serrate::map::landmarks", landmark_count, 1,
      KOKKOS_LAMBDA(int64_t k) { landmarks[k] = sdk::list_of(lists, first + lesser(k * kLandmark, length - 1)); });
  const int64_t batches = divide_up(length, kDeviceBatch);
  if (register_count <= Few) return for_each(context, "serrate::map", batches, 1, DeviceBatch<Few>{copy.data()});
  for_each(context, "serrate::map", batches, 1, DeviceBatch<SERRATE_MAX_INSTRUCTIONS>{copy.data()});
}

template <bool OnHost>
void launch_program(Context& context, Program& program, [[maybe_unused]] int register_count) {
  if constexpr (OnHost) {
    for_spans(context, "serrate::map", program.end - program.first, kItemsPerSpan,
              [&program, store = host_loops().store](int64_t begin, int64_t end) {
                store(program, program.first + begin, program.first + end);
              });
  } else {
    store_on_device<kFewRegisters>(context, program, register_count);
  }
}

}  // namespace

const HostLoops& host_loops() {
#if defined(SERRATE_KOKKOS_AVX2)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx2::kHostLoops;
#endif
  return generic::kHostLoops;
}

int64_t slab_size() { return kOnHost ? (int64_t{1} << 18) * Execution().concurrency() : int64_t{1} << 27; }

void store_values(Context& context, const serrate_program& program, Range items, const std::int32_t* values,
                  const serrate_output* outputs, int count) {
  if (count == 0 || items.size() == 0) return;
  const sdk::Plan plan(program);
  Program staged{.first = items.begin,
                 .end = items.end,
                 .lists = program.lists,
                 .uses_lists = plan.uses_lists && program.lists.offsets != nullptr,
                 .instruction_count = program.instruction_count,
                 .result_count = count};
  std::copy_n(program.inputs, program.input_count, staged.inputs);
  for (int k = 0; k < program.instruction_count; ++k) {
    serrate_instruction& step = staged.instructions[k] = program.instructions[k];
    for (std::uint8_t* operand : {&step.a, &step.b, &step.c}) *operand = plan.slot[*operand];
    staged.targets[k] = plan.slot[k];
  }
  for (int r = 0; r < count; ++r) {
    staged.results[r] = plan.slot[values[r]];
    staged.outputs[r] = outputs[r];
  }
  launch_program<kOnHost>(context, staged, plan.slot_count);
}

Columns::Columns(Context& context, const serrate_program& program, Range items, const serrate_output* outputs) {
  std::int32_t values[SERRATE_MAX_RESULTS + 1];
  serrate_output temporaries[SERRATE_MAX_RESULTS + 1];
  int count = 0;
  const auto column = [&](std::int32_t value, int dtype) -> const void* {
    const serrate_instruction& step = program.instructions[value];
    // A load changes no bits, except a BOOL's.
    if (step.op == SERRATE_OP_LOAD && program.inputs[step.immediate].dtype == dtype && dtype != SERRATE_BOOL) {
      return static_cast<const char*>(program.inputs[step.immediate].data) + items.begin * sdk::item_size(dtype);
    }
    values[count] = value;
    temporaries[count] = {storage_.emplace_back(context, items.size() * sdk::item_size(dtype)).data(), dtype, 0};
    return temporaries[count++].data;
  };
  for (int r = 0; r < program.result_count; ++r) {
    const std::int32_t value = program.results[r];
    results_[r] = column(value, outputs != nullptr ? outputs[r].dtype : program.instructions[value].type);
  }
  if (program.present != SERRATE_NO_VALUE)
    present_ = static_cast<const sdk::Bool*>(column(program.present, SERRATE_BOOL));
  store_values(context, program, items, values, temporaries, count);
}

}  // namespace serrate::kokkos
