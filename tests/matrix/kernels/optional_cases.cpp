// What ABI 1.1 added: refusing unknown opcodes, and downloading several ranges in one wait.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <serrate/backend.hpp>

#include "call.hpp"
#include "runtime/device/device.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

std::string outcome_of(const Subject& subject, const Call& call) {
  try {
    run(subject, call);
    return "success";
  } catch (const CallFailed& failure) {
    return failure.status == SERRATE_FAILED && *failure.what() != '\0'
               ? "refused"
               : fmt::format("status {} with the message '{}'", static_cast<int>(failure.status), failure.what());
  }
}

// A call of each kernel that takes a program, whose result comes from this opcode.
std::vector<Call> calls_with(int opcode, const Lists& lists) {
  Program program(lists);
  const int index = program.position(SERRATE_OP_INDEX);
  program.results = {program.apply(SERRATE_OP_NEGATE, index)};
  program.instructions.back().op = static_cast<std::uint8_t>(opcode);
  Program filter = program;
  filter.present = filter.apply(SERRATE_OP_LESS, index, filter.integer(5));
  return {map_call(program), scan_call(program, lists), compact_call(filter, lists),
          reduce_call(program, lists, SERRATE_REDUCE_SUM), histogram_call(program, 4)};
}

void check_unknown_opcodes(Trial& trial) {
  if (trial.subjects.front().table->has_op == nullptr) {
    GTEST_SKIP() << "a plugin without has_op, as in ABI 1.0, need not refuse an unknown opcode";
  }
  const Lists lists(Shape{10});
  for (const Subject& subject : trial.subjects) {
    for (int opcode = 0; opcode <= UINT8_MAX; ++opcode) {
      if (subject.table->has_op(opcode) != 0) continue;
      if (sdk::op_info(opcode).is_known()) trial.fail(subject, fmt::format("has_op denies opcode {}", opcode));
      for (const Call& call : calls_with(opcode, lists)) {
        trial.expect_same(subject, fmt::format("a program with opcode {}", opcode), outcome_of(subject, call),
                          "refused");
      }
    }
  }
  for (const Call& call : calls_with(SERRATE_OP_NEGATE, lists)) compare(trial, "after the refusals", call);
}

// Returns how often the engine waited. The source is written by a copy just before, which the download must wait for.
int64_t download_ranges(Trial& trial, const Subject& subject, const std::vector<int64_t>& sizes) {
  constexpr int64_t kSourceBytes = 6 << 20;
  constexpr int64_t kGap = 3;
  const Backend backend(subject.name);
  Device& device = backend.device();
  static const Column source = [] {
    Column column(SERRATE_UINT8, kSourceBytes);
    for (int64_t i = 0; i < kSourceBytes; ++i) column.bytes[i] = static_cast<std::uint8_t>(1 + i % 251);
    return column;
  }();
  const Memory uploaded = device.allocate(kSourceBytes, SERRATE_UINT8);
  const Memory copied = device.allocate(kSourceBytes, SERRATE_UINT8);
  device.copy(uploaded.get(), source.bytes.data(), kSourceBytes, SERRATE_COPY_FROM_HOST);

  int64_t total = 0;
  for (const int64_t size : sizes) total += size;
  Column received(SERRATE_UINT8, total + kGap * std::ssize(sizes));
  Column expected = received;
  std::vector<Download> ranges;
  int64_t place = 0;
  for (const int64_t size : sizes) {
    const int64_t start = trial.random.between(0, kSourceBytes - size);
    std::copy_n(source.bytes.begin() + start, size, expected.bytes.begin() + place);
    ranges.push_back(size == 0 ? Download{}
                               : Download{static_cast<const char*>(copied.get()) + start, received.bytes.data() + place,
                                          static_cast<std::size_t>(size)});
    place += size + kGap;
  }
  const Activity before = backend.activity();
  device.copy(copied.get(), uploaded.get(), kSourceBytes, SERRATE_COPY_WITHIN);
  device.download_together(ranges);
  trial.expect_same(subject, fmt::format("ranges of {} bytes", fmt::join(sizes, ", ")), received, expected);
  const Activity work = backend.activity() - before;
  trial.expect_same(subject, "the bytes counted", fmt::to_string(work.bytes_to_host), fmt::to_string(total));
  return work.synchronizations;
}

void check_downloads(Trial& trial) {
  const std::vector<int64_t> small[] = {{8}, {8, 0, 1, 4087}, {8, 4096, 1}, std::vector<int64_t>(20, 170000)};
  for (const Subject& subject : trial.subjects) {
    for (const std::vector<int64_t>& sizes : small) {
      trial.expect_same(subject, "the waits for small ranges", fmt::to_string(download_ranges(trial, subject, sizes)),
                        "1");
    }
    trial.expect_same(subject, "the waits for no bytes", fmt::to_string(download_ranges(trial, subject, {0})), "0");
    download_ranges(trial, subject, {5 << 20, 8, 2 << 20, 16});
    download_ranges(trial, subject, {2 << 20});
  }
}

const bool kRegistered = add_case({.cell = "context", .part = "unknown_opcodes", .body = check_unknown_opcodes}) &&
                         add_case({.cell = "downloads",
                                   .part = "together",
                                   .level = Level::operation,
                                   .runs_alone = true,
                                   .body = check_downloads});

}  // namespace
}  // namespace serrate::matrix
