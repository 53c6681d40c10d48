// Corrections in correctionlib's schema 2, and luminosity masks. docs/corrections.md has the rules.
//
// Each class is an immutable, cheap handle that any thread may use. Text may be compressed with gzip, or be in UTF-16
// or UTF-32. A `name` stands for the text in messages.
#pragma once

#include <serrate/array.hpp>
#include <string_view>

namespace serrate {

class Correction {
 public:
  struct Variable {
    std::string name;
    std::string type;  ///< "real", "int" or "string".
    std::string description;
  };

  const std::string& name() const;
  const std::string& description() const;
  /// 0 for a compound correction, which has none.
  std::int64_t version() const;
  const std::vector<Variable>& inputs() const;
  const Variable& output() const;

  /// The float64 value for each item of the arguments, which broadcast together. A string input takes one string.
  /// Throws for the first item that has no bin or category.
  Array evaluate(const std::vector<Array>& arguments) const;

  struct State;
  explicit Correction(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

class CorrectionSet {
 public:
  using Corrections = std::map<std::string, Correction>;

  static CorrectionSet from_file(const std::string& path);
  static CorrectionSet from_string(std::string_view text, const std::string& name = "<string>");

  const std::string& description() const { return state_->description; }
  const Corrections& corrections() const { return state_->corrections; }
  const Corrections& compound() const { return state_->compound; }
  /// One of corrections(). Throws, with a suggestion, if there is none of that name.
  Correction operator[](const std::string& name) const;

 private:
  struct State {
    std::string description;
    Corrections corrections;
    Corrections compound;
  };
  explicit CorrectionSet(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

/// The certified luminosity blocks of each run, from JSON such as {"260001": [[1, 120], [125, 400]]}.
class LumiMask {
 public:
  static LumiMask from_file(const std::string& path);
  static LumiMask from_string(std::string_view text, const std::string& name = "<string>");

  /// Whether each block lies in a range of its run, both ends included. The integers broadcast together.
  Array operator()(const Array& runs, const Array& lumis) const;

 private:
  explicit LumiMask(std::shared_ptr<const std::vector<std::int64_t>> edges) : edges_(std::move(edges)) {}
  std::shared_ptr<const std::vector<std::int64_t>> edges_;
};

}  // namespace serrate
