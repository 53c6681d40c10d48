#include "explain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <serrate/sdk/evaluate.hpp>
#include <serrate/sdk/histogram.hpp>
#include <serrate/sdk/search.hpp>
#include <vector>

#include "runtime/device/trace.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

// The value of each instruction for one item.
class Values {
 public:
  Values(const serrate_program& program, int64_t index) : program_(program) {
    const int64_t list = sdk::list_of(program.lists, index);
    const sdk::Item item{index, list, index - sdk::list_start(program.lists, list)};
    for (int k = 0; k < program.instruction_count; ++k) {
      const serrate_instruction& step = program.instructions[k];
      words_[k] = sdk::evaluate(step, program.inputs, item, words_[step.a], words_[step.b], words_[step.c]);
    }
  }

  std::span<const std::uint64_t> words() const { return words_; }
  bool is_present() const { return program_.present == SERRATE_NO_VALUE || words_[program_.present] != 0; }
  int type(int result = 0) const { return program_.instructions[program_.results[result]].type; }
  std::uint64_t word(int result = 0) const { return words_[program_.results[result]]; }

  std::string results() const {
    if (!is_present()) return "absent";
    const std::string first = word_text(type(), word());
    return program_.result_count == 1 ? first : fmt::format("({}, {})", first, word_text(type(1), word(1)));
  }

 private:
  const serrate_program& program_;
  std::array<std::uint64_t, SERRATE_MAX_INSTRUCTIONS> words_{};
};

template <class Args>
std::string at_item(const Args& args, int64_t index) {
  if (index < 0 || index >= args.program->length) return describe_call(args);
  return fmt::format("{}\nthe values on the right are those of item {}",
                     describe_call(args, Values(*args.program, index).words()), index);
}

// "list 3 has the 2 items from 7: [1.5, 2]". A long list is shown by its two ends.
template <class Text>
std::string list_text(const serrate_lists& lists, int64_t length, int64_t list, const Text& text_of_item) {
  constexpr int64_t kAtEachEnd = 6;
  const int64_t start = sdk::list_start(lists, list);
  const int64_t stop = sdk::list_stop(lists, list, length);
  std::vector<std::string> items;
  for (int64_t i = start; i < stop; ++i) {
    if (i == start + kAtEachEnd && i < stop - kAtEachEnd) {
      items.emplace_back("...");
      i = stop - kAtEachEnd;
    }
    items.push_back(text_of_item(i));
  }
  return fmt::format("\nlist {} has {} items, from item {}: [{}]", list, stop - start, start, fmt::join(items, ", "));
}

template <class Args>
std::string list_of_results(const Args& args, int64_t list) {
  return list_text(args.lists, args.program->length, list,
                   [&](int64_t index) { return Values(*args.program, index).results(); });
}

// The first item for which the test holds, or the program's length.
template <class Test>
int64_t first_item(const serrate_program& program, const Test& test) {
  int64_t index = 0;
  while (index < program.length && !test(Values(program, index))) ++index;
  return index;
}

}  // namespace

std::string explain(const serrate_map_args& args, Place place) { return at_item(args, place.index); }

std::string explain(const serrate_scan_args& args, Place place) {
  const int64_t index = place.index - (args.leading_zero != 0 ? 1 : 0);
  return at_item(args, index) + (index < 0 ? "" : list_of_results(args, sdk::list_of(args.lists, index)));
}

std::string explain(const serrate_compact_args& args, Place place) {
  if (place.output == 0) return describe_call(args) + "\noutput 0 is the number of kept items";
  if (place.output == 1 && args.new_offsets != nullptr) {
    const auto flag = [&](int64_t index) { return Values(*args.program, index).is_present() ? "kept" : "absent"; };
    return describe_call(args) + "\noutput 1 is the new offsets" +
           (place.index == 0 ? "" : list_text(args.lists, args.program->length, place.index - 1, flag));
  }
  int64_t kept = 0;
  const auto lands_there = [&](const Values& values) { return values.is_present() && kept++ == place.index; };
  return at_item(args, first_item(*args.program, lands_there));
}

std::string explain(const serrate_reduce_args& args, Place place) {
  const int64_t start = sdk::list_start(args.lists, place.index);
  const bool is_empty = start == sdk::list_stop(args.lists, place.index, args.program->length);
  return at_item(args, is_empty ? -1 : start) + list_of_results(args, place.index);
}

std::string explain(const serrate_sort_args& args, Place place) {
  const serrate_input& values = args.values;
  return describe_call(args) +
         list_text(args.lists, values.length, sdk::list_of(args.lists, place.index), [&](int64_t index) {
           return word_text(sdk::value_type(values.dtype), sdk::load_word(values.data, values.dtype, index));
         });
}

std::string explain(const serrate_scatter_args& args, Place place) {
  const int64_t index = std::find(args.positions, args.positions + args.length, place.index) - args.positions;
  if (index == args.length) return fmt::format("{}\nno item has position {}", describe_call(args), place.index);
  return fmt::format("{}\nitem {} has position {} and value {}", describe_call(args), index, place.index,
                     args.values[index]);
}

std::string explain(const serrate_search_args& args, Place place) {
  return fmt::format("{}\nneedle {} is {}", describe_call(args), place.index, args.needles[place.index]) +
         list_text(args.sorted_lists, args.sorted_length, sdk::list_of(args.needle_lists, place.index),
                   [&](int64_t index) { return std::to_string(args.sorted[index]); });
}

std::string explain(const serrate_histogram_args& args, Place place) {
  const int64_t width = args.program->result_count == 2 ? SERRATE_WEIGHT_LIMBS : 1;
  const int64_t slot = place.index / width;
  const sdk::UniformBins bins(args.bins, args.low, args.high);
  const int64_t index = first_item(*args.program, [&](const Values& values) {
    const std::uint64_t word = values.word();
    return values.is_present() &&
           slot == (values.type() == SERRATE_INT64     ? sdk::from_word<int64_t>(word)
                    : values.type() == SERRATE_FLOAT32 ? bins.slot(sdk::from_word<float>(word))
                                                       : bins.slot(sdk::from_word<double>(word)));
  });
  return fmt::format("{}\n{} in slot {}{}", at_item(args, index),
                     index < args.program->length ? "it is the first" : "no item is", slot,
                     width == 1 ? "" : fmt::format(", whose limb {} differs", place.index % width));
}

}  // namespace serrate::matrix
