// Makes a step from a function of one block, or of one item.
#pragma once

#include "variant.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {

/// Calls Block(out, operands...) for each block of the tile.
template <auto Block, class Out, class... In, int... Which>
SERRATE_FN void for_each_block(const Step& step, const Frame& frame, std::integer_sequence<int, Which...> /*which*/) {
  Out* out = items<Out>(frame, step.out);
  const std::byte* in[] = {frame.at[step.in[Which]]...};
  const std::size_t advance[] = {step.stride[Which] * sizeof(In)...};
  for (int left = frame.blocks; left > 0; --left, out += kBlock) {
    Block(out, reinterpret_cast<const In*>(in[Which])...);
    ((in[Which] += advance[Which]), ...);
  }
}

template <auto Block, class Out, class... In>
void blockwise(const Step& step, Frame& frame) {
  for_each_block<Block, Out, In...>(step, frame, std::make_integer_sequence<int, sizeof...(In)>{});
}

template <auto Function, class Out, class... In>
SERRATE_FN void plain_block(Out* __restrict out, const In*... in) {
  SERRATE_INDEPENDENT
  for (int i = 0; i < kBlock; ++i) out[i] = Function(in[i]...);
}

/// A step that calls Function on each item.
template <auto Function, class Out, class... In>
constexpr StepFunction kItemwise = blockwise<plain_block<Function, Out, In...>, Out, In...>;

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
