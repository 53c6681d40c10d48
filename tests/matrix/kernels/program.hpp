// Programs whose inputs are still in host memory, built by hand or at random.
#pragma once

#include <memory>
#include <optional>
#include <serrate/sdk/opcodes.hpp>

#include "samples.hpp"

namespace serrate::matrix {

using SharedColumn = std::shared_ptr<const Column>;

inline SharedColumn share(Column column) { return std::make_shared<const Column>(std::move(column)); }

inline constexpr serrate_dtype kValueTypes[] = {SERRATE_BOOL, SERRATE_INT64, SERRATE_UINT64, SERRATE_FLOAT32,
                                                SERRATE_FLOAT64};
inline constexpr serrate_dtype kNumberTypes[] = {SERRATE_INT64, SERRATE_UINT64, SERRATE_FLOAT32, SERRATE_FLOAT64};

/// A shape as a kernel takes it. Copies share their offsets, also in backend memory.
struct Lists {
  std::int64_t length;
  std::int64_t count;
  SharedColumn offsets;

  explicit Lists(const Shape& shape);
  serrate_lists on_host() const { return {offsets ? offsets->items<std::int64_t>() : nullptr, count}; }
};

/// Every operation from NEGATE on.
const std::vector<serrate_op>& operations();

/// Each function that adds an instruction returns its value.
struct Program {
  Lists lists;
  std::vector<serrate_instruction> instructions;
  std::vector<SharedColumn> inputs;
  std::vector<std::int32_t> results;
  std::int32_t present = SERRATE_NO_VALUE;

  explicit Program(Lists over) : lists(std::move(over)) {}

  serrate_dtype type_of(int value) const { return static_cast<serrate_dtype>(instructions[value].type); }
  int constant(serrate_dtype type, std::uint64_t bits);
  int integer(std::int64_t value) { return constant(SERRATE_INT64, value); }
  /// INDEX, LIST or RANK.
  int position(serrate_op op);
  int load(const SharedColumn& input);
  int gather(const SharedColumn& input, int index);
  int select(int condition, int if_true, int if_false);
  /// CAST or BITS to a value type, or NARROW to a dtype. A cast to the value's own type adds nothing.
  int convert(serrate_op op, serrate_dtype to, int value);
  /// Each CAST, NARROW and BITS that takes the value's type.
  std::vector<std::int32_t> convert_every_way(int value);
  int apply(serrate_op op, int a, int b = 0);

  /// As a kernel takes it, given where its inputs and offsets lie. It refers to this and to `placed`.
  serrate_program with(const std::vector<serrate_input>& placed, const serrate_lists& placed_lists) const;

 private:
  int add(serrate_op op, int type, int operand_type, int a = 0, int b = 0, int c = 0, std::uint64_t immediate = 0);
  int input_number(const SharedColumn& input);
};

/// Room for every pair of special values, and some thousands of random ones.
inline constexpr std::int64_t kOperandItems = 12001;

/// With `period` 1 and the number of special values, two such columns begin with every pair of them.
SharedColumn operand(Random& random, serrate_dtype dtype, std::int64_t period = 1);

/// A program whose results are the columns' items.
Program loading(const Lists& lists, const std::vector<SharedColumn>& columns, const SharedColumn& present = nullptr);

/// A program of exactly `size` instructions, at least 16, whose results have the given types.
Program random_program(Random& random, const Lists& lists, int size, const std::vector<serrate_dtype>& result_types,
                       bool with_present);

/// A dtype that widens to the value type.
serrate_dtype random_storage(Random& random, serrate_dtype type);

}  // namespace serrate::matrix
