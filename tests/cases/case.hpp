// One line of a case file: a query, its inputs as Awkward forms and buffers, and what it must give.
//
// Floats that are not finite are "nan", "inf" and "-inf"; bytes are lists of integers; tuples are lists; a complex
// number is {"real", "imag"}; a time is its ticks. A case may have "relaid" inputs, with the same types and values in
// other layouts, and one without "expect" only has to give the same everywhere.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <serrate/backend.hpp>
#include <string>

namespace serrate::cases {

struct Outcome {
  /// How the result differs from what the case expects, or nothing.
  std::string problem;
  /// The result's digest or the error's message, which must be the same on every backend and in both modes.
  std::string identity;
};

class Case {
 public:
  explicit Case(const std::string& line);

  std::string id() const;
  std::string query() const;

  /// With `generated`, every buffer is virtual and the steps fuse; otherwise each is computed at once.
  Outcome run(const Backend& backend, bool generated, bool relaid = false) const;
  bool has_relaid() const;

 private:
  std::shared_ptr<const nlohmann::ordered_json> json_;
};

}  // namespace serrate::cases
