// How a kernel's work item runs a program: in batches on a host, an item at a time on a device.
//
// Both readers have
//   seek(i)       makes item i the current one, computing it if need be
//   present()     and result<T>(which), of the current item
//   store(b, e)   computes the items of a span and writes them to the program's outputs
#pragma once

#include <serrate/sdk/evaluate.hpp>
#include <serrate/sdk/search.hpp>

#include "context.hpp"

namespace serrate::kokkos {

/// A program in the default memory space, for as long as this lives.
class StagedProgram {
 public:
  /// With `present_output`, `present` is stored there.
  StagedProgram(Context& context, const serrate_program& program, const serrate_output* outputs = nullptr,
                sdk::Bool* present_output = nullptr);

  const Program* get() const { return kOnHost ? &on_host_ : copy_.data(); }

 private:
  Program on_host_;
  Temporary<Program> copy_;
};

/// The best that this processor can run.
const BatchLoops& batch_loops();

class BatchReader {
 public:
  explicit BatchReader(const Program* program) : program_(*program), loops_(batch_loops()) {}

  void seek(int64_t item) {
    position_ = static_cast<uint64_t>(item - begin_);
    if (position_ < kBatch) return;
    loops_.run(program_, registers_, begin_ = item, list_);
    position_ = 0;
  }
  bool present() const { return program_.present == SERRATE_NO_VALUE || read<sdk::Bool>(program_.present) != 0; }
  template <class T>
  T result(int which = 0) const {
    return read<T>(program_.results[which]);
  }

  void store(int64_t begin, int64_t end) {
    for (; begin < end; begin += kBatch) {
      seek(begin);
      for (int r = 0; r < program_.result_count; ++r) {
        loops_.store(registers_[program_.results[r]], program_.outputs[r], begin,
                     static_cast<int>(lesser(kBatch, end - begin)));
      }
    }
  }

 private:
  template <class T>
  T read(int place) const {
    T value;
    __builtin_memcpy(&value, registers_[place].bytes + position_ * sizeof(T), sizeof(T));
    return value;
  }

  const Program& program_;
  const BatchLoops& loops_;
  int64_t begin_ = -kBatch;
  int64_t list_ = 0;
  uint64_t position_ = 0;
  BatchRegister registers_[SERRATE_MAX_INSTRUCTIONS];  // Only those in use are ever touched.
};

/// Not inlined, so that a device has one copy of every operation rather than one in each kernel.
SERRATE_COLD_FN void run_item(const Program& program, uint64_t* registers, int64_t index) {
  const int64_t list = program.uses_lists ? sdk::list_of(program.lists, index) : 0;
  const sdk::Item item{index, list, program.uses_lists ? index - sdk::list_start(program.lists, list) : 0};
  for (int k = 0; k < program.instruction_count; ++k) {
    const serrate_instruction step = program.instructions[k];
    registers[program.targets[k]] =
        sdk::evaluate(step, program.inputs, item, registers[step.a], registers[step.b], registers[step.c]);
  }
}

class ItemReader {
 public:
  KOKKOS_INLINE_FUNCTION explicit ItemReader(const Program* program) : program_(*program) { registers_[0] = 0; }

  KOKKOS_INLINE_FUNCTION void seek(int64_t item) { run_item(program_, registers_, item); }
  KOKKOS_INLINE_FUNCTION bool present() const {
    return program_.present == SERRATE_NO_VALUE || registers_[program_.present] != 0;
  }
  template <class T>
  KOKKOS_INLINE_FUNCTION T result(int which = 0) const {
    return sdk::from_word<T>(registers_[program_.results[which]]);
  }

  KOKKOS_INLINE_FUNCTION void store(int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      seek(item);
      for (int r = 0; r < program_.result_count; ++r) {
        sdk::store_word(program_.outputs[r].data, program_.outputs[r].dtype, item, result<uint64_t>(r));
      }
    }
  }

 private:
  const Program& program_;
  uint64_t registers_[SERRATE_MAX_INSTRUCTIONS];
};

using Reader = std::conditional_t<kOnHost, BatchReader, ItemReader>;

}  // namespace serrate::kokkos
