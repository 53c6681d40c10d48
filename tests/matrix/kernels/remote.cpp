#include "remote.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <serrate/sdk/types.hpp>

namespace serrate::matrix {

using std::int64_t;

int Sequence::write(Program& program, int i) const {
  const auto step = [&](serrate_op op, int64_t operand, int64_t neutral) {
    if (operand != neutral) i = program.apply(op, i, program.integer(operand));
  };
  step(SERRATE_OP_MULTIPLY, times, 1);
  step(SERRATE_OP_ADD, plus, 0);
  step(SERRATE_OP_REMAINDER, modulus, INT64_MAX);
  step(SERRATE_OP_FLOOR_DIVIDE, divisor, 1);
  step(SERRATE_OP_MULTIPLY, scale, 1);
  return i;
}

Remote::~Remote() {
  for (const RemoteArray& array : arrays_) {
    subject_.table->release(subject_.context, array.data, array.length * sdk::item_size(array.dtype));
  }
  subject_.table->trim(subject_.context);
}

std::vector<Remote::Window> Remote::windows(int64_t length) const {
  constexpr int64_t kItems = 8192;
  constexpr int kRandomWindows = 100;
  if (length <= kItems * kRandomWindows) return {{0, length}};
  std::vector<int64_t> starts{0, length - kItems};
  for (int64_t power = 1 << 16; power < length; power *= 2)
    starts.push_back(std::min(power - kItems / 2, length - kItems));
  Random random(trial_.seed, "windows");
  for (int k = 0; k < kRandomWindows; ++k) starts.push_back(random.between(0, length - kItems));
  std::ranges::sort(starts);
  std::vector<Window> all;
  std::ranges::transform(starts, std::back_inserter(all), [](int64_t start) { return Window{start, kItems}; });
  return all;
}

void Remote::copy(void* to, const void* from, int64_t bytes, serrate_copy_kind kind) const {
  invoke(subject_, &serrate_plugin_table::copy, to, from, bytes, kind);
}

RemoteArray Remote::output(serrate_dtype dtype, int64_t length) {
  const int item = sdk::item_size(dtype);
  void* memory = nullptr;
  invoke(subject_, &serrate_plugin_table::allocate, length * item, &memory);
  arrays_.push_back({memory, length, dtype, share(Column(dtype, 0))});
  for (const Window& window : windows(length)) {
    const std::vector<std::uint8_t> poison(window.length * item, kUnwritten);
    copy(static_cast<char*>(memory) + window.start * item, poison.data(), std::ssize(poison), SERRATE_COPY_FROM_HOST);
  }
  return arrays_.back();
}

RemoteArray Remote::generate(serrate_dtype dtype, int64_t length, const Sequence& sequence) {
  RemoteArray array = output(dtype, length);
  Program items{Lists(Shape{length})};
  const int value = sequence.write(items, items.position(SERRATE_OP_INDEX));
  items.results = {items.convert(SERRATE_OP_CAST, sdk::value_type(dtype), value)};
  const serrate_output stored{array.data, dtype};
  launch(&serrate_plugin_table::map, serrate_map_args{sizeof(serrate_map_args), program(items), &stored});
  expect("an input, which map makes", array, sequence);
  return array;
}

serrate_lists Remote::lists(const std::vector<int64_t>& offsets) {
  const RemoteArray array = output(SERRATE_INT64, std::ssize(offsets));
  copy(array.data, offsets.data(), array.length * 8, SERRATE_COPY_FROM_HOST);
  return {array.integers(), array.length - 1};
}

const serrate_program* Remote::program(const Program& given, const serrate_lists& lists) {
  Placed& placed = programs_.emplace_back(Placed{given});
  for (const SharedColumn& name : given.inputs) {
    const RemoteArray& array = *std::ranges::find(arrays_, name, &RemoteArray::name);
    placed.inputs.push_back({array.data, array.length, array.dtype});
  }
  placed.view = placed.program.with(placed.inputs, lists);
  return &placed.view;
}

void Remote::expect(const std::string& what, const RemoteArray& array, const Expected& expected) {
  const int item = sdk::item_size(array.dtype);
  for (const Window& window : windows(array.length)) {
    Column actual(array.dtype, window.length);
    Column wanted = actual;
    copy(actual.bytes.data(), static_cast<char*>(array.data) + window.start * item, window.length * item,
         SERRATE_COPY_TO_HOST);
    for (int64_t i = 0; i < window.length; ++i) {
      const int64_t value = expected(window.start + i);
      wanted.set_bits(i,
                      array.dtype == SERRATE_FLOAT32 ? sdk::to_word(static_cast<float>(value)) : sdk::to_word(value));
    }
    const auto account = [&](int64_t index) {
      return fmt::format("that is item {} of {}\n{}", window.start + index, array.length, last_call_);
    };
    if (!trial_.expect_same(subject_, fmt::format("{}, from item {}", what, window.start), actual, wanted, account))
      return;
  }
}

void Remote::expect(const std::string& what, int64_t actual, int64_t expected) {
  trial_.expect_same(subject_, what, Column(SERRATE_INT64, std::vector{actual}),
                     Column(SERRATE_INT64, std::vector{expected}), [&](int64_t) { return last_call_; });
}

}  // namespace serrate::matrix
