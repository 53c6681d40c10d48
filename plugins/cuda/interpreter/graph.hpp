// A program as a graph of the machine's steps, before they have an order or slots.
#pragma once

#include <serrate/plugin.h>

#include <array>
#include <cstdint>
#include <vector>

#include "interpreter/bytecode.hpp"

namespace serrate::cuda {

/// The position of a node.
using Value = int;
inline constexpr Value kNoValue = -1;

struct Node {
  Handler handler = kNone;
  Width width = Width::kNothing;
  Value a = kNoValue;          ///< Read from its accumulator.
  Value b = kNoValue;          ///< Read from its slot.
  Value condition = kNoValue;  ///< Read from `flags`.
  std::uint64_t immediate = 0;
  std::uint8_t detail = 0;
  Handler swapped = kNone;  ///< With swapped_detail, does the same when a and b change places.
  std::uint8_t swapped_detail = 0;
  bool general = false;  ///< May call a function, which spoils every accumulator. The immediate is a GeneralOperation.

  bool is_asynchronous() const { return handler == kLoad4 || handler == kLoad8 || handler == kStartGather4; }
  bool is_constant() const { return handler >= kConstantFlags && handler <= kConstantWide; }
};

/// Translates a program. Its kernel then says what to do with the results; whatever that does not need is never run.
class Graph {
 public:
  explicit Graph(const serrate_program& program);

  /// A result whose NaNs may have any bits.
  Value result(int which) const { return values_[program_.results[which]]; }
  /// A result with its defined bits.
  Value exact_result(int which) { return exact(program_.results[which]); }
  int result_type(int which) const { return program_.instructions[program_.results[which]].type; }

  /// Adds the steps that reach a goal other than a reduction.
  void reach(const Job& job);
  /// Leaves in slots, when the program ends, a value with `neutral` for absent items, and `present` if there is one.
  void hold(Value value, std::uint64_t neutral);

  const serrate_program& program() const { return program_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Value>& roots() const { return roots_; }
  const std::array<Value, 2>& held() const { return held_; }

 private:
  Value add(const Node& node);
  /// Adds a node that is run for its effect.
  void consume(const Node& node) { roots_.push_back(add(node)); }
  /// Stores every result, by the family of kStore1 or of kStoreKept1.
  void store(Handler family, const serrate_output* outputs);
  void count(const Job& job);
  Value present();
  Value translate(const serrate_instruction& step);
  Value exact(int instruction);
  Value constant(Width width, std::uint64_t word);
  Value operand(Value value);
  Value list();
  void overlap_gathers();
  Value load(const serrate_input& input, int number, Value position);
  Value widen(Value narrow, int dtype);
  Value logic(int table, Value a, Value b);
  Value select(Value condition, Value a, Value b);
  Value cast(const serrate_instruction& step);
  Value unary(const serrate_instruction& step);
  Value binary(const serrate_instruction& step, Value a, Value b);
  Value inline_binary(int op, int type, Value a, Value b);
  Value general(const serrate_instruction& step, Value a, Value b);

  const serrate_program& program_;
  std::vector<Node> nodes_;
  std::vector<Value> roots_;
  std::array<Value, 2> held_{kNoValue, kNoValue};
  std::vector<Value> values_;        // For each instruction.
  std::vector<Value> exact_values_;  // The same with canonical NaNs, once someone has asked.
  Value list_ = kNoValue;
};

}  // namespace serrate::cuda
