// Lists the arrays in backend memory that a kernel call uses, with their sizes.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <serrate/sdk/types.hpp>
#include <vector>

enum class Use { read, write, update };

/// A copy of a kernel's arguments, and of the structs that they point to. Its pointers may be replaced.
template <class Args>
class Call {
 public:
  Args args;

  explicit Call(const Args& given) : args(given) {
    if constexpr (requires { args.program; }) {
      program_ = *given.program;
      args.program = &program_;
      own(program_.instructions, program_.instruction_count, instructions_);
      own(program_.inputs, program_.input_count, inputs_);
      own(program_.results, program_.result_count, results_);
    }
    if constexpr (requires { args.outputs; }) own(args.outputs, program_.result_count, outputs_);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Calls visit(pointer, bytes, use) for each array, with a reference to the pointer. `bytes` may be 0.
  template <class Visit>
  void for_each_array(const Visit& visit) {
    for (serrate_input& input : inputs_) visit_input(input, visit);
    visit_lists(program_.lists, visit);
    for (serrate_output& output : outputs_) {
      visit(output.data, program_.length * serrate::sdk::item_size(output.dtype), Use::write);
    }
    if constexpr (requires { args.lists; }) visit_lists(args.lists, visit);
    visit_others(args, visit);
  }

 private:
  static constexpr std::int64_t kInt64 = sizeof(std::int64_t);

  template <class T>
  static void own(const T*& items, int count, std::vector<T>& copy) {
    copy.assign(items, items + count);
    items = copy.data();
  }

  static void visit_input(serrate_input& input, const auto& visit) {
    visit(input.data, input.length * serrate::sdk::item_size(input.dtype), Use::read);
  }

  static void visit_lists(serrate_lists& lists, const auto& visit) {
    if (lists.offsets != nullptr) visit(lists.offsets, (lists.count + 1) * kInt64, Use::read);
  }

  std::int64_t result_size() const { return serrate::sdk::item_size(instructions_[results_[0]].type); }

  void visit_others(serrate_map_args& /*map*/, const auto& /*visit*/) {}

  void visit_others(serrate_scan_args& scan, const auto& visit) {
    visit(scan.output, (program_.length + (scan.leading_zero != 0 ? 1 : 0)) * result_size(), Use::write);
  }

  // `kept` is on the host.
  void visit_others(serrate_compact_args& compact, const auto& visit) {
    if (compact.new_offsets != nullptr) visit(compact.new_offsets, (compact.lists.count + 1) * kInt64, Use::write);
  }

  void visit_others(serrate_reduce_args& reduce, const auto& visit) {
    const bool gives_rank = reduce.reducer == SERRATE_REDUCE_ARGMIN || reduce.reducer == SERRATE_REDUCE_ARGMAX;
    const std::int64_t bytes = reduce.lists.count * (gives_rank ? kInt64 : result_size());
    visit(reduce.output, bytes, Use::write);
    if (reduce.imaginary != nullptr) visit(reduce.imaginary, bytes, Use::write);
    if (reduce.found != nullptr) visit(reduce.found, reduce.lists.count, Use::write);
  }

  void visit_others(serrate_sort_args& sort, const auto& visit) {
    visit_input(sort.values, visit);
    const std::int64_t item = sort.positions != 0 ? kInt64 : serrate::sdk::item_size(sort.values.dtype);
    visit(sort.output, sort.values.length * item, Use::write);
  }

  void visit_others(serrate_scatter_args& scatter, const auto& visit) {
    visit(scatter.values, scatter.length * kInt64, Use::read);
    visit(scatter.positions, scatter.length * kInt64, Use::read);
    visit(scatter.output, scatter.output_length * kInt64, Use::update);
  }

  void visit_others(serrate_search_args& search, const auto& visit) {
    visit(search.sorted, search.sorted_length * kInt64, Use::read);
    visit_lists(search.sorted_lists, visit);
    visit(search.needles, search.needle_length * kInt64, Use::read);
    visit_lists(search.needle_lists, visit);
    visit(search.output, search.needle_length * kInt64, Use::write);
  }

  void visit_others(serrate_histogram_args& histogram, const auto& visit) {
    const std::int64_t width = program_.result_count == 2 ? SERRATE_WEIGHT_LIMBS : 1;
    visit(histogram.output, (histogram.bins + 2) * width * kInt64, Use::write);
  }

  serrate_program program_{};
  std::vector<serrate_instruction> instructions_;
  std::vector<serrate_input> inputs_;
  std::vector<std::int32_t> results_;
  std::vector<serrate_output> outputs_;
};
