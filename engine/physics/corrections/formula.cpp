#include "physics/corrections/formula.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <serrate/error.hpp>

#include "base/text.hpp"
#include "ops/ufunc/composite.hpp"
#include "physics/corrections/tables.hpp"

namespace serrate::corrections {
namespace {

using B = const Buffer&;
using Kind = Formula::Step::Kind;

template <serrate_op Op>
Buffer unary(B x) {
  return compute(Op, x);
}

template <serrate_op Op>
Buffer binary(B a, B b) {
  return compute(Op, a, b);
}

struct Unary {
  std::string_view name;
  Buffer (*apply)(B);
};
constexpr auto kUnary = std::to_array<Unary>({
    {"-", unary<SERRATE_OP_NEGATE>},
    {"^2", [](B x) { return x * x; }},
    {"erf", [](B x) { return composite::erf(x, x); }},
    {"log", unary<SERRATE_OP_LOG>},
    {"log10", unary<SERRATE_OP_LOG10>},
    {"exp", unary<SERRATE_OP_EXP>},
    {"sqrt", unary<SERRATE_OP_SQRT>},
    {"abs", unary<SERRATE_OP_ABS>},
    {"cos", unary<SERRATE_OP_COS>},
    {"sin", unary<SERRATE_OP_SIN>},
    {"tan", unary<SERRATE_OP_TAN>},
    {"acos", unary<SERRATE_OP_ACOS>},
    {"asin", unary<SERRATE_OP_ASIN>},
    {"atan", unary<SERRATE_OP_ATAN>},
    {"cosh", unary<SERRATE_OP_COSH>},
    {"sinh", unary<SERRATE_OP_SINH>},
    {"tanh", unary<SERRATE_OP_TANH>},
    {"acosh", unary<SERRATE_OP_ACOSH>},
    {"asinh", unary<SERRATE_OP_ASINH>},
    {"atanh", unary<SERRATE_OP_ATANH>},
});

struct Binary {
  std::string_view name;
  /// 0 for a function.
  int precedence;
  Buffer (*apply)(B, B);
  /// The same on the host, where that rounds alike.
  double (*fold)(double, double) = nullptr;
};
// An operator comes before any that it begins with.
constexpr auto kBinary = std::to_array<Binary>({
    {"||", 1, [](B a, B b) { return differs(a, 0) | differs(b, 0); }},
    {"&&", 2, [](B a, B b) { return differs(a, 0) & differs(b, 0); }},
    {"==", 3, binary<SERRATE_OP_EQUAL>},
    {"!=", 3, binary<SERRATE_OP_NOT_EQUAL>},
    {">=", 4, [](B a, B b) { return a >= b; }},
    {"<=", 4, binary<SERRATE_OP_LESS_EQUAL>},
    {">", 4, [](B a, B b) { return a > b; }},
    {"<", 4, binary<SERRATE_OP_LESS>},
    {"+", 5, binary<SERRATE_OP_ADD>, [](double a, double b) { return a + b; }},
    {"-", 5, binary<SERRATE_OP_SUBTRACT>, [](double a, double b) { return a - b; }},
    {"*", 6, binary<SERRATE_OP_MULTIPLY>, [](double a, double b) { return a * b; }},
    {"/", 6, binary<SERRATE_OP_DIVIDE>, [](double a, double b) { return a / b; }},
    {"^", 7, binary<SERRATE_OP_POWER>},
    {"pow", 0, binary<SERRATE_OP_POWER>},
    {"atan2", 0, binary<SERRATE_OP_ATAN2>},
    // As std::max and std::min, these give their first argument if either is NaN.
    {"max", 0, [](B a, B b) { return select(a < b, b, a); }},
    {"min", 0, [](B a, B b) { return select(b < a, b, a); }},
});

template <class Table>
std::uint32_t position_in(const Table& table, std::string_view name) {
  return std::ranges::find(table, name, &Table::value_type::name) - table.begin();
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

class Parser {
 public:
  Parser(std::string_view text, std::span<const std::size_t> variables, std::span<const double> parameters)
      : text_(text), variables_(variables), parameters_(parameters) {}

  Formula parse() && {
    expression(1, 0);
    if (!rest().empty()) fail(at_, "an operator is needed");
    return std::move(formula_);
  }

 private:
  [[noreturn]] static void fail(std::size_t at, const std::string& problem) {
    throw Error(ErrorKind::value, fmt::format("at character {}, {}", at + 1, problem));
  }

  std::string_view rest() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return text_.substr(at_);
  }

  bool accept(std::string_view token) {
    const bool is_next = rest().starts_with(token);
    if (is_next) at_ += token.size();
    return is_next;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(at_, quote(token) + " is needed");
  }

  template <class T>
  T number() {
    const std::string_view digits = rest();
    T value{};
    const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (problem != std::errc()) fail(at_, "a number is needed, within the range of its type");
    at_ += end - digits.data();
    return value;
  }

  // What follows "[".
  std::size_t subscript() {
    const auto position = number<std::size_t>();
    expect("]");
    return position;
  }

  bool is_number(std::size_t from_end) const {
    return formula_.steps[formula_.steps.size() - from_end].kind == Kind::number;
  }

  void push_number(double value) {
    formula_.steps.push_back({Kind::number});
    formula_.numbers.push_back(value);
  }

  double pop_number() {
    const double value = formula_.numbers.back();
    formula_.steps.pop_back();
    formula_.numbers.pop_back();
    return value;
  }

  void push_unary(std::string_view name) {
    if (name == "-" && is_number(1)) {
      push_number(-pop_number());
    } else {
      formula_.steps.push_back({Kind::unary, position_in(kUnary, name)});
    }
  }

  void push_binary(const Binary& function) {
    if (function.fold != nullptr && is_number(1) && is_number(2)) {
      const double right = pop_number();
      push_number(function.fold(pop_number(), right));
    } else if ((function.name == "^" || function.name == "pow") && is_number(1) && formula_.numbers.back() == 2) {
      pop_number();
      push_unary("^2");
    } else {
      formula_.steps.push_back({Kind::binary, position_in(kBinary, function.name)});
    }
  }

  void expression(int least_precedence, int depth) {
    operand(depth);
    while (true) {
      const auto* next = std::ranges::find_if(
          kBinary, [this](const Binary& row) { return row.precedence > 0 && rest().starts_with(row.name); });
      if (next == kBinary.end() || next->precedence < least_precedence) return;
      expect(next->name);
      // Only a power groups from the right.
      const bool is_power = next->name == "^";
      expression(next->precedence + (is_power ? 0 : 1), depth + (is_power ? 1 : 0));
      push_binary(*next);
    }
  }

  // A sign is part of its operand, so -x^2 is (-x)^2, as in correctionlib.
  void operand(int depth) {
    const char first = rest().empty() ? ' ' : text_[at_];
    const std::size_t start = at_;
    if (depth > kMostDepth) fail(start, fmt::format("the formula nests more than {} deep", kMostDepth));
    if (is_digit(first) || first == '.') {
      push_number(number<double>());
    } else if (is_letter(first)) {
      while (at_ < text_.size() && (is_letter(text_[at_]) || is_digit(text_[at_]))) ++at_;
      named(text_.substr(start, at_ - start), start, depth);
    } else if (accept("-")) {
      operand(depth + 1);
      push_unary("-");
    } else if (accept("(")) {
      expression(1, depth + 1);
      expect(")");
    } else if (accept("[")) {
      const std::size_t position = subscript();
      if (position >= parameters_.size()) fail(start, lacking(start, parameters_.size(), "parameter"));
      push_number(parameters_[position]);
    } else {
      fail(start, "a number, variable or function is needed");
    }
  }

  std::string lacking(std::size_t start, std::size_t count, std::string_view noun) const {
    return fmt::format("{} does not exist: the formula has {}", printable(text_.substr(start, at_ - start)),
                       counted(static_cast<long long>(count), noun));
  }

  void named(std::string_view name, std::size_t start, int depth) {
    constexpr std::string_view kVariables = "xyzt";
    if (name.size() == 1 && kVariables.find(name) != std::string_view::npos) {
      const bool has_subscript = name == "x" && text_.substr(at_).starts_with('[') && accept("[");
      const std::size_t position = has_subscript ? subscript() : kVariables.find(name);
      if (position >= variables_.size()) fail(start, lacking(start, variables_.size(), "variable"));
      formula_.steps.push_back({Kind::input, static_cast<std::uint32_t>(variables_[position])});
      return;
    }
    const bool is_unary = position_in(kUnary, name) < kUnary.size();
    const std::uint32_t position = position_in(kBinary, name);
    if (!is_unary && position == kBinary.size()) fail(start, "there is no function or variable " + quote(name));
    expect("(");
    expression(1, depth + 1);
    if (is_unary) {
      push_unary(name);
    } else {
      expect(",");
      expression(1, depth + 1);
      push_binary(kBinary[position]);
    }
    expect(")");
  }

  std::string_view text_;
  std::span<const std::size_t> variables_;
  std::span<const double> parameters_;
  std::size_t at_ = 0;
  Formula formula_;
};

}  // namespace

Formula parse_formula(std::string_view text, std::span<const std::size_t> variables,
                      std::span<const double> parameters) {
  return Parser(text, variables, parameters).parse();
}

Buffer evaluate_formulas(const std::vector<const Formula*>& formulas, const Buffer& which,
                         const std::vector<Buffer>& inputs) {
  std::vector<Buffer> stack;
  std::size_t next_number = 0;
  for (const Formula::Step& step : formulas[0]->steps) {
    if (step.kind == Kind::number) {
      std::vector<double> numbers;
      numbers.reserve(formulas.size());
      for (const Formula* formula : formulas) numbers.push_back(formula->numbers[next_number]);
      ++next_number;
      stack.push_back(look_up(std::move(numbers), which));
    } else if (step.kind == Kind::input) {
      stack.push_back(inputs[step.which]);
    } else if (step.kind == Kind::unary) {
      stack.back() = kUnary[step.which].apply(stack.back());
    } else {
      const Buffer right = stack.back();
      stack.pop_back();
      stack.back() = convert(kBinary[step.which].apply(stack.back(), right), SERRATE_FLOAT64);
    }
  }
  return stack.back();
}

}  // namespace serrate::corrections
