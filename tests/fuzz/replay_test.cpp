// Runs the fuzzers' kept inputs in an ordinary build. Those whose names begin with "bad" must be refused.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "targets.hpp"

namespace serrate::fuzz {
namespace {

void replay(const std::string& folder, bool (*target)(std::string_view)) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator("tests/fuzz/inputs/" + folder)) {
    SCOPED_TRACE(file.path());
    std::ostringstream bytes;
    bytes << std::ifstream(file.path(), std::ios::binary).rdbuf();
    EXPECT_EQ(target(bytes.str()), !file.path().filename().string().starts_with("bad"));
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(KeptInputs, Queries) { replay("query", query); }
TEST(KeptInputs, Forms) { replay("form", form); }
TEST(KeptInputs, Json) { replay("json", json); }

}  // namespace
}  // namespace serrate::fuzz
