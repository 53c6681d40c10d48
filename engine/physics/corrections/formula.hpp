// Formulas in correctionlib's subset of ROOT's TFormula.
#pragma once

#include <string_view>

#include "runtime/graph/buffer.hpp"

namespace serrate::corrections {

/// How deep formulas, and the nodes of a correction, may nest: far beyond real files, and safe to recurse.
inline constexpr int kMostDepth = 100;

/// The numbers are kept apart, so that formulas which differ only in them have equal steps and can run as one.
struct Formula {
  struct Step {
    enum class Kind : std::uint8_t { number, input, unary, binary } kind;
    /// The position of the input, or of the function in its table.
    std::uint32_t which = 0;
  };
  /// In postfix order.
  std::vector<Step> steps;
  /// One for each step of that kind.
  std::vector<double> numbers;
};

/// `variables` are the positions of the inputs that x, y, z and t stand for. An error names the character.
Formula parse_formula(std::string_view text, std::span<const std::size_t> variables,
                      std::span<const double> parameters);

/// The value of formulas[which[i]] for each item. The formulas have equal steps.
Buffer evaluate_formulas(const std::vector<const Formula*>& formulas, const Buffer& which,
                         const std::vector<Buffer>& inputs);

}  // namespace serrate::corrections
