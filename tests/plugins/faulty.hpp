// How the plugin "faulty" makes a wrong kernel from one of the reference plugin's.
#pragma once

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels.hpp"

// The reference plugin's serrate_plugin(), renamed by the build.
extern "C" const serrate_plugin_table* reference_plugin();

namespace faulty {

using std::int64_t;

inline constexpr int64_t kGrid = 65535;
inline constexpr int64_t kMillion = 1 << 20;

inline const serrate_plugin_table& reference() { return *reference_plugin(); }

// Instruction k's value for every item.
template <class T>
std::vector<T> values_of(serrate_program program, std::int32_t k) {
  std::vector<T> values(program.length);
  program.results = &k;
  program.result_count = 1;
  const serrate_output output{values.data(), program.instructions[k].type};
  kernels::map({sizeof(serrate_map_args), &program, &output}, {});
  return values;
}

// Runs a map in which instruction k gives these values instead of its own.
template <class T>
void map_with(serrate_map_args args, int k, const std::vector<T>& values) {
  serrate_program program = *args.program;
  std::vector instructions(program.instructions, program.instructions + program.instruction_count);
  std::vector inputs(program.inputs, program.inputs + program.input_count);
  const std::uint8_t type = instructions[k].type;
  instructions[k] = {.op = SERRATE_OP_LOAD, .type = type, .operand_type = type, .immediate = inputs.size()};
  inputs.push_back({values.data(), program.length, type});
  program.instructions = instructions.data();
  program.inputs = inputs.data();
  args.program = &program;
  kernels::map(args, {});
}

// The reference's kernel, and then `Spoil`.
template <auto Kernel, auto Spoil, class Args>
serrate_status then(serrate_context* context, const Args* args, serrate_error* error) {
  const serrate_status status = (reference().*Kernel)(context, args, error);
  if (status == SERRATE_OK) Spoil(*args);
  return status;
}

// The reference's kernel, on arguments that `Alter` has changed. It gets the program too, if there is one.
template <auto Kernel, auto Alter, class Args>
serrate_status altered(serrate_context* context, const Args* given, serrate_error* error) {
  Args args = *given;
  serrate_program program{};
  if constexpr (requires { args.program; }) {
    program = *std::exchange(args.program, &program);
    Alter(args, program);
  } else {
    Alter(args);
  }
  return (reference().*Kernel)(context, &args, error);
}

// A table as a later minor version would have it.
struct Table : serrate_plugin_table {
  void (*later_kernels[4])() = {std::abort, std::abort, std::abort, std::abort};
};

using Faults = std::map<std::string_view, void (*)(Table&)>;

const Faults& faults_of_size();

// Faults that one of size repeats for large inputs alone.
void use_libm_sine(const serrate_map_args& args);
serrate_status drop_the_last_range(serrate_context*, const serrate_download* ranges, size_t count, serrate_error*);

}  // namespace faulty
