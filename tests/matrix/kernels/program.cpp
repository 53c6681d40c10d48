#include "program.hpp"

#include <algorithm>
#include <serrate/sdk/types.hpp>

namespace serrate::matrix {
namespace {

constexpr serrate_op kPositions[] = {SERRATE_OP_INDEX, SERRATE_OP_LIST, SERRATE_OP_RANK};
constexpr serrate_op kPlainArithmetic[] = {SERRATE_OP_ADD, SERRATE_OP_SUBTRACT, SERRATE_OP_MULTIPLY};

// Adds random instructions that mostly read recent values, so that most of a program reaches its results.
class Writer {
 public:
  Writer(Random& random, Program& program) : random_(random), program_(program) {}

  void start() {
    for (const serrate_dtype type : kValueTypes) program_.load(input(random_storage(random_, type), length()));
  }

  // Adds one to three instructions.
  void add_step(int room) {
    const std::int64_t choice = random_.between(0, 19);
    const serrate_dtype type = random_.pick(kValueTypes);
    if (choice == 0) {
      program_.position(random_.pick(kPositions));
    } else if (choice <= 2) {
      const std::uint64_t bits = make_values(random_, type, 1).bits(0);
      program_.constant(type, type == SERRATE_BOOL ? bits & 1 : bits);
    } else if (choice == 3) {
      program_.load(input(random_storage(random_, type), length()));
    } else if (choice <= 6 && room >= 3) {
      add_gather(random_storage(random_, type));
    } else if (choice == 7) {
      const int condition = recent(SERRATE_BOOL);
      const int if_true = recent(type);
      program_.select(condition, if_true, recent(type));
    } else if (choice <= 9) {
      add_conversion(type);
    } else {
      add_operation(type);
    }
  }

  int recent(serrate_dtype type) {
    int found = 0;
    const double stop = random_.chance(0.1) ? 0.05 : 0.6;
    for (int value = std::ssize(program_.instructions) - 1; value >= 0; --value) {
      if (program_.type_of(value) != type) continue;
      found = value;
      if (random_.chance(stop)) break;
    }
    return found;
  }

 private:
  std::int64_t length() const { return program_.lists.length; }

  // With no room for another input, the first serves: it is as long as the program.
  SharedColumn input(serrate_dtype dtype, std::int64_t items) {
    if (program_.inputs.size() == SERRATE_MAX_INPUTS) return program_.inputs[random_.between(0, 4)];
    return share(make_values(random_, dtype, items, random_.chance(0.3) ? Values::awkward : Values::ordinary));
  }

  void add_gather(serrate_dtype dtype) {
    std::int64_t items = random_.between(0, random_.chance(0.5) ? 20 : 3000);
    int index = recent(SERRATE_INT64);
    if (random_.chance(0.35)) {
      index = program_.position(SERRATE_OP_LIST);
      items = std::max<std::int64_t>(0, program_.lists.count + random_.between(-1, 1));
    } else if (random_.chance(0.6)) {
      const int divisor = program_.integer(items + random_.between(0, 1));
      index = program_.apply(SERRATE_OP_REMAINDER, index, divisor);
    }
    program_.gather(input(dtype, items), index);
  }

  void add_conversion(serrate_dtype from) {
    const int value = recent(from);
    const bool is_float = from == SERRATE_FLOAT32 || from == SERRATE_FLOAT64;
    if (random_.chance(0.6) || (!is_float && from != SERRATE_INT64)) {
      program_.convert(SERRATE_OP_CAST, random_.pick(kValueTypes), value);
    } else if (random_.chance(0.5)) {
      const serrate_dtype either_float = random_.chance(0.5) ? SERRATE_FLOAT32 : SERRATE_FLOAT64;
      program_.convert(SERRATE_OP_BITS, is_float ? SERRATE_INT64 : either_float, value);
    } else {
      const auto narrow = static_cast<serrate_dtype>(random_.between(SERRATE_INT8, SERRATE_UINT32));
      program_.convert(SERRATE_OP_NARROW, is_float ? SERRATE_FLOAT16 : narrow, value);
    }
  }

  void add_operation(serrate_dtype type) {
    // Favouring plain arithmetic keeps the values from all becoming NaN.
    const bool plain = type != SERRATE_BOOL && random_.chance(0.4);
    serrate_op op = random_.pick(operations());
    while ((sdk::op_info(op).types >> type & 1U) == 0) op = random_.pick(operations());
    if (plain) op = random_.pick(kPlainArithmetic);
    const int a = recent(type);
    program_.apply(op, a, sdk::op_info(op).arity == 2 ? recent(type) : 0);
  }

  Random& random_;
  Program& program_;
};

}  // namespace

Lists::Lists(const Shape& shape)
    : length(shape.length),
      count(shape.count()),
      offsets(shape.offsets.empty() ? nullptr : share({SERRATE_INT64, shape.offsets})) {}

const std::vector<serrate_op>& operations() {
#define SERRATE_ENTRY(OPCODE, Name) OPCODE,
  static const std::vector<serrate_op> all = {SERRATE_UNARY_OPS(SERRATE_ENTRY) SERRATE_BINARY_OPS(SERRATE_ENTRY)};
#undef SERRATE_ENTRY
  return all;
}

int Program::add(serrate_op op, int type, int operand_type, int a, int b, int c, std::uint64_t immediate) {
  const auto byte = [](int value) { return static_cast<std::uint8_t>(value); };
  instructions.push_back({byte(op), byte(type), byte(operand_type), byte(a), byte(b), byte(c), {}, immediate});
  return std::ssize(instructions) - 1;
}

int Program::input_number(const SharedColumn& input) {
  const auto number = std::find(inputs.begin(), inputs.end(), input) - inputs.begin();
  if (number == std::ssize(inputs)) inputs.push_back(input);
  return number;
}

int Program::constant(serrate_dtype type, std::uint64_t bits) {
  return add(SERRATE_OP_CONSTANT, type, type, 0, 0, 0, bits);
}

int Program::position(serrate_op op) { return add(op, SERRATE_INT64, SERRATE_INT64); }

int Program::load(const SharedColumn& input) {
  const serrate_dtype type = sdk::value_type(input->dtype);
  return add(SERRATE_OP_LOAD, type, type, 0, 0, 0, input_number(input));
}

int Program::gather(const SharedColumn& input, int index) {
  return add(SERRATE_OP_GATHER, sdk::value_type(input->dtype), SERRATE_INT64, index, 0, 0, input_number(input));
}

int Program::select(int condition, int if_true, int if_false) {
  return add(SERRATE_OP_SELECT, type_of(if_true), type_of(if_true), if_true, if_false, condition);
}

int Program::convert(serrate_op op, serrate_dtype to, int value) {
  if (to == type_of(value)) return value;
  return add(op, sdk::value_type(to), type_of(value), value, 0, 0, op == SERRATE_OP_NARROW ? to : 0);
}

std::vector<std::int32_t> Program::convert_every_way(int value) {
  std::vector<std::int32_t> values;
  const auto to = [&](serrate_op op, int dtype) {
    values.push_back(convert(op, static_cast<serrate_dtype>(dtype), value));
  };
  for (const serrate_dtype type : kValueTypes) to(SERRATE_OP_CAST, type);
  const serrate_dtype from = type_of(value);
  if (from == SERRATE_INT64) {
    for (int narrow = SERRATE_INT8; narrow <= SERRATE_UINT32; ++narrow) to(SERRATE_OP_NARROW, narrow);
    to(SERRATE_OP_BITS, SERRATE_FLOAT32);
    to(SERRATE_OP_BITS, SERRATE_FLOAT64);
  } else if (from == SERRATE_FLOAT32 || from == SERRATE_FLOAT64) {
    to(SERRATE_OP_NARROW, SERRATE_FLOAT16);
    to(SERRATE_OP_BITS, SERRATE_INT64);
  }
  return values;
}

int Program::apply(serrate_op op, int a, int b) {
  return add(op, sdk::op_info(op).is_comparison() ? SERRATE_BOOL : type_of(a), type_of(a), a, b);
}

serrate_program Program::with(const std::vector<serrate_input>& placed, const serrate_lists& placed_lists) const {
  return {sizeof(serrate_program),
          lists.length,
          placed_lists,
          instructions.data(),
          placed.data(),
          results.data(),
          static_cast<std::int32_t>(instructions.size()),
          static_cast<std::int32_t>(placed.size()),
          static_cast<std::int32_t>(results.size()),
          present};
}

SharedColumn operand(Random& random, serrate_dtype dtype, std::int64_t period) {
  Column column = make_values(random, dtype, kOperandItems);
  const std::vector<std::uint64_t>& special = special_values(dtype);
  const std::int64_t count = std::ssize(special);
  for (std::int64_t i = 0; i < count * count; ++i) column.set_bits(i, special[i / period % count]);
  // A stretch without unusual values lets a backend take its fast paths.
  const Column ordinary = make_values(random, dtype, kOperandItems / 4, Values::ordinary);
  std::copy_backward(ordinary.bytes.begin(), ordinary.bytes.end(), column.bytes.end());
  return share(std::move(column));
}

Program loading(const Lists& lists, const std::vector<SharedColumn>& columns, const SharedColumn& present) {
  Program program(lists);
  for (const SharedColumn& column : columns) program.results.push_back(program.load(column));
  if (present != nullptr) program.present = program.load(present);
  return program;
}

Program random_program(Random& random, const Lists& lists, int size, const std::vector<serrate_dtype>& result_types,
                       bool with_present) {
  Program program(lists);
  Writer writer(random, program);
  writer.start();
  while (std::ssize(program.instructions) < size) writer.add_step(size - std::ssize(program.instructions));
  for (const serrate_dtype type : result_types) program.results.push_back(writer.recent(type));
  if (with_present) program.present = writer.recent(SERRATE_BOOL);
  return program;
}

serrate_dtype random_storage(Random& random, serrate_dtype type) {
  if (random.chance(0.6)) return type;
  if (type == SERRATE_INT64) return static_cast<serrate_dtype>(random.between(SERRATE_INT8, SERRATE_UINT32));
  return type == SERRATE_FLOAT32 ? SERRATE_FLOAT16 : type;
}

}  // namespace serrate::matrix
