// The C++ side of corrections. tests/python/module/physics compares their values with correctionlib's.
#include <serrate/corrections.hpp>

#include "support.hpp"

namespace serrate {
namespace {

TEST(Corrections, AFileIsEvaluatedOnRaggedArraysAndScalars) {
  const Correction scale = CorrectionSet::from_file("docs/examples/corrections.json")["scale"];
  const Array pt = from_list(Value::List{Value::List{20.0, 80.0}, Value::List{}});
  EXPECT_EQ(to_json(scale.evaluate({"up", pt}).to_list()), "[[1.25, 1.125], []]");
  EXPECT_EQ(scale.evaluate({"nominal", 100}).to_list(), Value(1.0));
}

TEST(Corrections, AnAbsentNameOrFileIsNamed) {
  EXPECT_THAT(error_of([] { CorrectionSet::from_file("docs/examples/corrections.json")["scal"]; }),
              HasSubstr(R"(did you mean "scale"?)"));
  EXPECT_EQ(error_of([] { CorrectionSet::from_file("absent.json"); }),
            "cannot read absent.json: No such file or directory");
  EXPECT_EQ(error_of([] { LumiMask::from_file("docs"); }), "cannot read docs: Is a directory");
}

}  // namespace
}  // namespace serrate
