// Steps such as a * b + c and a * a - c * c. Each product is rounded on its own, as by a step of its own.
#include "blockwise.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {
namespace {

template <Term Form, class T>
SERRATE_FN T term(T a, T b) {
  return Form == Term::value ? a : Form == Term::square ? a * a : a * b;
}

template <class Op, bool Settled, Term Left, Term Right, class T>
SERRATE_FN T join(T a, T b, T c, T d) {
  const T left = term<Left>(a, b);
  const T right = term<Right>(c, d);
  return Settled ? sdk::apply<Op>(left, right) : Op::any(left, right);
}

template <class Op, class T, Term Left, Term Right>
StepFunction by_settling([[maybe_unused]] bool bits_show) {
  if constexpr (Left == Term::value && Right == Term::value) {
    return nullptr;
  } else {
    return bits_show ? kItemwise<join<Op, true, Left, Right, T>, T, T, T, T, T>
                     : kItemwise<join<Op, false, Left, Right, T>, T, T, T, T, T>;
  }
}

template <class Op, class T, Term... Chosen, class... Rest>
StepFunction by_terms(bool bits_show, Term next, Rest... rest) {
  const auto with = [&]<Term Form> {
    if constexpr (sizeof...(Rest) == 0) {
      return by_settling<Op, T, Chosen..., Form>(bits_show);
    } else {
      return by_terms<Op, T, Chosen..., Form>(bits_show, rest...);
    }
  };
  return next == Term::value    ? with.template operator()<Term::value>()
         : next == Term::square ? with.template operator()<Term::square>()
                                : with.template operator()<Term::product>();
}

template <class T>
StepFunction by_sign(int op, Term left, Term right, bool bits_show) {
  return op == SERRATE_OP_ADD ? by_terms<sdk::op::Add, T>(bits_show, left, right)
                              : by_terms<sdk::op::Subtract, T>(bits_show, left, right);
}

}  // namespace

StepFunction choose_sum_of_products(const serrate_instruction& sum, Term left, Term right, bool bits_show) {
  return sum.type == SERRATE_FLOAT32 ? by_sign<float>(sum.op, left, right, bits_show)
                                     : by_sign<double>(sum.op, left, right, bits_show);
}

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
