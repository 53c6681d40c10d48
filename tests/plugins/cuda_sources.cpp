// The sources that the cuda plugin writes must compile. That takes NVRTC but no GPU; the matrix checks their results.
#include <gmock/gmock.h>

#include <filesystem>
#include <serrate/sdk/plan.hpp>
#include <serrate/sdk/scalar.hpp>

#include "compiled/process.hpp"
#include "compiled/source.hpp"

namespace serrate::cuda::compiled {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<char> compile(const std::string& text, int architecture = 90) {
  return compile_in_child(SERRATE_CUDA_COMPILER, text, architecture);
}

// Inputs are numbered by their dtype, and value k is the load of input k.
class Builder {
 public:
  Builder() {
    for (int dtype = 0; dtype <= SERRATE_FLOAT16; ++dtype) {
      inputs_.push_back({nullptr, 100, dtype, 0});
      add(SERRATE_OP_LOAD, sdk::value_type(dtype), 0, dtype);
    }
  }

  /// Every operand is `a`, but for a select's condition.
  int add(int op, int type, int a = 0, std::uint64_t immediate = 0) {
    const auto byte = [](int value) { return static_cast<std::uint8_t>(value); };
    const int count = sdk::operand_count(op);
    const int operand_type = count == 0 ? type : steps_[a].type;
    steps_.push_back({byte(op), byte(type), byte(operand_type), byte(a), byte(count > 1 ? a : 0), 0, {}, immediate});
    return static_cast<int>(steps_.size()) - 1;
  }

  void store(int value, int dtype) {
    results_.push_back(value);
    outputs_.push_back({nullptr, dtype, 0});
  }
  void store(int value) { store(value, steps_[value].type); }

  Source source(Goal goal, int present = SERRATE_NO_VALUE, int reducer = 0, std::int64_t length = 100) const {
    const serrate_program program{sizeof program,
                                  length,
                                  {&kOffset, 1},
                                  steps_.data(),
                                  inputs_.data(),
                                  results_.data(),
                                  static_cast<int>(steps_.size()),
                                  static_cast<int>(inputs_.size()),
                                  static_cast<int>(results_.size()),
                                  present};
    return write_source({&program, goal, {}, outputs_.data(), reducer});
  }

 private:
  static constexpr std::int64_t kOffset = 0;
  std::vector<serrate_input> inputs_;
  std::vector<serrate_instruction> steps_;
  std::vector<std::int32_t> results_;
  std::vector<serrate_output> outputs_;
};

class CudaSources : public testing::Test {
 protected:
  void SetUp() override {
    try {
      compile("");
    } catch (const std::runtime_error& error) {
      if (std::string(error.what()).starts_with("libnvrtc.so")) GTEST_SKIP() << error.what();
      throw;
    }
  }

  static void expect_code(const Source& source, int architecture = 90) {
    const std::vector<char> code = compile(source.text, architecture);
    EXPECT_NE(std::string(code.begin(), code.end()).find(kKernelName), std::string::npos);
  }
};

TEST_F(CudaSources, EveryOperationCompilesForEveryType) {
  for (int type = 0; type <= SERRATE_FLOAT64; ++type) {
    Builder program;
#define SERRATE_ADD(OPCODE, Name)                \
  if ((sdk::op::Name::kTypes >> type & 1U) != 0) \
    program.store(program.add(OPCODE, sdk::op_info(OPCODE).is_comparison() ? SERRATE_BOOL : type, type));
    SERRATE_UNARY_OPS(SERRATE_ADD)
    SERRATE_BINARY_OPS(SERRATE_ADD)
#undef SERRATE_ADD
    program.store(program.add(SERRATE_OP_SELECT, type, type));
    program.store(program.add(SERRATE_OP_CONSTANT, type));
    for (int to = 0; to <= SERRATE_FLOAT64; ++to) {
      if (to != type) program.store(program.add(SERRATE_OP_CAST, to, type));
    }
    expect_code(program.source(Goal::kStore));
  }
}

TEST_F(CudaSources, EveryDtypeIsLoadedGatheredAndStored) {
  Builder program;
  const int list = program.add(SERRATE_OP_LIST, SERRATE_INT64);
  const int rank = program.add(SERRATE_OP_RANK, SERRATE_INT64);
  for (int dtype = 0; dtype <= SERRATE_FLOAT16; ++dtype) {
    program.store(dtype, dtype);
    program.store(program.add(SERRATE_OP_GATHER, sdk::value_type(dtype), dtype % 2 == 0 ? list : rank, dtype), dtype);
    if (dtype > SERRATE_FLOAT64) {
      program.store(program.add(SERRATE_OP_NARROW, sdk::value_type(dtype), sdk::value_type(dtype), dtype));
    }
  }
  for (const int type : {SERRATE_FLOAT32, SERRATE_FLOAT64}) {
    program.store(program.add(SERRATE_OP_BITS, type, program.add(SERRATE_OP_BITS, SERRATE_INT64, type)));
  }
  expect_code(program.source(Goal::kStoreKept, SERRATE_BOOL));
}

TEST_F(CudaSources, EveryGoalCompiles) {
  Builder integers;
  integers.store(integers.add(SERRATE_OP_INDEX, SERRATE_INT64));
  for (const Goal goal : {Goal::kAddUp, Goal::kPrefix, Goal::kCount}) expect_code(integers.source(goal));
  expect_code(integers.source(Goal::kMark, SERRATE_BOOL));
  expect_code(integers.source(Goal::kReduce, SERRATE_NO_VALUE, SERRATE_REDUCE_SUM));
  Builder floats;
  floats.store(SERRATE_FLOAT32);
  expect_code(floats.source(Goal::kCount, SERRATE_BOOL));
  expect_code(floats.source(Goal::kReduce, SERRATE_BOOL, SERRATE_REDUCE_ARGMAX));
}

TEST_F(CudaSources, TheOldestAndTheNewestGpusHaveCode) {
  Builder program;
  program.store(program.add(SERRATE_OP_RANK, SERRATE_INT64));
  for (const int architecture : {75, 120}) {
    expect_code(program.source(Goal::kStoreKept, SERRATE_BOOL), architecture);
    expect_code(program.source(Goal::kReduce, SERRATE_BOOL, SERRATE_REDUCE_MIN), architecture);
  }
}

TEST_F(CudaSources, ATrialNamesTheLibraryAndFindsItOffTheLibraryPath) {
  const std::string found = try_in_child(SERRATE_CUDA_COMPILER, 90);
  ASSERT_THAT(found, testing::MatchesRegex("NVRTC [0-9.]+ from /.*"));
  const std::filesystem::path library = found.substr(found.find('/'));
  const std::filesystem::path link = testing::TempDir() + "serrate-nvrtc-" + std::to_string(getpid());
  std::filesystem::create_directory_symlink(library.parent_path(), link);
  setenv("SERRATE_NVRTC_PATH", ("/no/such/folder:" + link.string()).c_str(), 1);
  EXPECT_THAT(try_in_child(SERRATE_CUDA_COMPILER, 90), testing::EndsWith(link / library.filename()));
  unsetenv("SERRATE_NVRTC_PATH");
  std::filesystem::remove(link);
}

TEST_F(CudaSources, ATrialForAGpuThatNvrtcDoesNotKnowGivesTheReason) {
  EXPECT_THAT([] { try_in_child(SERRATE_CUDA_COMPILER, 990); },
              ThrowsMessage<std::runtime_error>(testing::MatchesRegex("NVRTC .* cannot compile .*architecture.*")));
}

TEST_F(CudaSources, AFailureGivesTheCompilersLog) {
  EXPECT_THAT([] { compile("int x = undeclared;"); }, ThrowsMessage<std::runtime_error>(HasSubstr("undeclared")));
}

TEST(CudaSource, ACompilerThatIsMissingOrEndsEarlyIsAnError) {
  EXPECT_THAT([] { compile_in_child("/no/such/compiler", "", 90); },
              ThrowsMessage<std::runtime_error>(HasSubstr("cannot run /no/such/compiler")));
  EXPECT_THAT([] { compile_in_child("/bin/true", std::string(1 << 24, ' '), 90); },
              ThrowsMessage<std::runtime_error>(HasSubstr("gave no answer")));
}

TEST(CudaSource, IsTheSameForOtherConstantsAndLengths) {
  const auto source_with = [](std::uint64_t constant, std::int64_t length) {
    Builder program;
    program.store(program.add(SERRATE_OP_CONSTANT, SERRATE_INT64, 0, constant));
    return program.source(Goal::kStore, SERRATE_NO_VALUE, 0, length);
  };
  EXPECT_EQ(source_with(1, 10).text, source_with(2, 20).text);
  EXPECT_EQ(source_with(2, 20).words, (std::vector<std::uint64_t>{2, 0}));
}

}  // namespace
}  // namespace serrate::cuda::compiled
