#include "call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <serrate/sdk/types.hpp>

namespace serrate::matrix {

using std::int64_t;

// The backend memory of one call. Each array lies between guard bytes, often aligned to no more than its item.
class Stage {
 public:
  Stage(const Subject& subject, std::uint8_t poison) : subject_(subject), poison_(poison) {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage() {
    for (const Block& block : blocks_) subject_.table->release(subject_.context, block.memory, block.image.size());
  }

  template <class T = void>
  const T* input(const SharedColumn& column) {
    if (column == nullptr) return nullptr;
    const auto found = std::ranges::find(blocks_, column.get(), &Block::input);
    Block& block = found != blocks_.end() ? *found : place(column->dtype, column->length(), column.get());
    block.input = column.get();
    return static_cast<const T*>(block.data());
  }

  template <class T = void>
  T* output(serrate_dtype dtype, int64_t length, const Column* initial = nullptr) {
    return static_cast<T*>(place(dtype, length, initial).data());
  }

  const serrate_output* outputs(const Program& program, const std::vector<serrate_dtype>& dtypes) {
    for (std::size_t r = 0; r < program.results.size(); ++r) {
      const serrate_dtype dtype = dtypes.empty() ? program.type_of(program.results[r]) : dtypes[r];
      outputs_.push_back({output(dtype, program.lists.length), dtype});
    }
    return outputs_.data();
  }

  serrate_lists lists(const Lists& given) { return {input<int64_t>(given.offsets), given.count}; }

  const serrate_program* program(const Program& given) {
    for (const SharedColumn& column : given.inputs) inputs_.push_back({input(column), column->length(), column->dtype});
    program_ = {sizeof program_,
                given.lists.length,
                lists(given.lists),
                given.instructions.data(),
                inputs_.data(),
                given.results.data(),
                static_cast<std::int32_t>(given.instructions.size()),
                static_cast<std::int32_t>(inputs_.size()),
                static_cast<std::int32_t>(given.results.size()),
                given.present};
    return &program_;
  }

  // Returns the outputs in the order that they were asked for.
  template <class Kernel, class Args>
  std::vector<Column> launch(Kernel serrate_plugin_table::*kernel, const Args& args) {
    invoke(subject_, kernel, &args);
    std::vector<Column> written;
    for (const Block& block : blocks_) {
      std::vector<std::uint8_t> now(block.image.size());
      invoke(subject_, &serrate_plugin_table::copy, now.data(), block.memory, now.size(), SERRATE_COPY_TO_HOST);
      if (block.input != nullptr) {
        if (now != block.image) throw std::runtime_error("an input, or memory beside it, was changed");
        continue;
      }
      const auto start = now.begin() + block.lead;
      const auto stop = start + block.size;
      const auto intact = [this](std::uint8_t byte) { return byte == poison_; };
      if (!std::all_of(now.begin(), start, intact) || !std::all_of(stop, now.end(), intact)) {
        throw std::runtime_error(fmt::format("memory beside output {} was written", written.size()));
      }
      written.emplace_back(block.dtype, 0).bytes.assign(start, stop);
    }
    return written;
  }

 private:
  // Wider than any vector store.
  static constexpr int64_t kGuardBytes = 256;

  struct Block {
    serrate_dtype dtype;
    int64_t lead, size;
    std::vector<std::uint8_t> image;
    void* memory;
    const Column* input = nullptr;

    void* data() const { return size == 0 ? nullptr : static_cast<std::uint8_t*>(memory) + lead; }
  };

  Block& place(serrate_dtype dtype, int64_t length, const Column* contents) {
    const int64_t item = sdk::item_size(dtype);
    // Half of all lengths leave every array aligned, for a backend's vector paths.
    const int64_t lead = kGuardBytes + (length % 2 == 0 ? 0 : item * ((std::ssize(blocks_) + length / 2) % 4));
    std::vector<std::uint8_t> image(lead + length * item + kGuardBytes, poison_);
    if (contents != nullptr) std::copy(contents->bytes.begin(), contents->bytes.end(), image.begin() + lead);
    void* memory = nullptr;
    invoke(subject_, &serrate_plugin_table::allocate, image.size(), &memory);
    Block& block = blocks_.emplace_back(Block{dtype, lead, length * item, std::move(image), memory});
    invoke(subject_, &serrate_plugin_table::copy, memory, block.image.data(), block.image.size(),
           SERRATE_COPY_FROM_HOST);
    return block;
  }

  const Subject& subject_;
  std::uint8_t poison_;
  std::deque<Block> blocks_;
  std::vector<serrate_input> inputs_;
  std::vector<serrate_output> outputs_;
  serrate_program program_{};
};

Call map_call(const Program& program, const std::vector<serrate_dtype>& dtypes) {
  return [=](Stage& stage) {
    const serrate_map_args args{sizeof args, stage.program(program), stage.outputs(program, dtypes)};
    return stage.launch(&serrate_plugin_table::map, args);
  };
}

Call scan_call(const Program& program, const Lists& lists, bool leading_zero) {
  return [=](Stage& stage) {
    const serrate_scan_args args{sizeof args, stage.program(program), stage.lists(lists),
                                 stage.output(program.type_of(program.results[0]), lists.length + leading_zero),
                                 leading_zero};
    return stage.launch(&serrate_plugin_table::scan, args);
  };
}

Call compact_call(const Program& program, const Lists& lists, const std::vector<serrate_dtype>& dtypes) {
  return [=](Stage& stage) {
    int64_t kept = -1;
    int64_t* new_offsets = lists.offsets ? stage.output<int64_t>(SERRATE_INT64, lists.count + 1) : nullptr;
    const serrate_compact_args args{
        sizeof args, stage.program(program), stage.outputs(program, dtypes), stage.lists(lists), new_offsets, &kept};
    std::vector<Column> written = stage.launch(&serrate_plugin_table::compact, args);
    for (std::size_t k = lists.offsets ? 1 : 0; k < written.size(); ++k) {
      written[k].bytes.resize(std::clamp<int64_t>(kept, 0, lists.length) * sdk::item_size(written[k].dtype));
    }
    written.insert(written.begin(), Column(SERRATE_INT64, std::vector{kept}));
    return written;
  };
}

Call reduce_call(const Program& program, const Lists& lists, serrate_reducer reducer, bool with_found) {
  return [=](Stage& stage) {
    const bool gives_rank = reducer == SERRATE_REDUCE_ARGMIN || reducer == SERRATE_REDUCE_ARGMAX;
    const serrate_dtype type = gives_rank ? SERRATE_INT64 : program.type_of(program.results[0]);
    const serrate_reduce_args args{
        sizeof args,
        stage.program(program),
        stage.lists(lists),
        stage.output(type, lists.count),
        reducer == SERRATE_REDUCE_COMPLEX_PRODUCT ? stage.output(type, lists.count) : nullptr,
        reducer,
        with_found ? stage.output<std::uint8_t>(SERRATE_BOOL, lists.count) : nullptr};
    return stage.launch(&serrate_plugin_table::reduce, args);
  };
}

Call sort_call(const SharedColumn& values, const Lists& lists, bool descending, bool positions) {
  return [=](Stage& stage) {
    const serrate_sort_args args{
        sizeof args,        {stage.input(values), lists.length, values->dtype},
        stage.lists(lists), stage.output(positions ? SERRATE_INT64 : values->dtype, lists.length),
        descending,         positions};
    return stage.launch(&serrate_plugin_table::sort, args);
  };
}

Call scatter_call(const SharedColumn& values, const SharedColumn& positions, const SharedColumn& initial) {
  return [=](Stage& stage) {
    const serrate_scatter_args args{sizeof args,
                                    stage.input<int64_t>(values),
                                    stage.input<int64_t>(positions),
                                    values->length(),
                                    stage.output<int64_t>(SERRATE_INT64, initial->length(), initial.get()),
                                    initial->length()};
    return stage.launch(&serrate_plugin_table::scatter, args);
  };
}

Call search_call(const SharedColumn& sorted, const Lists& sorted_lists, const SharedColumn& needles,
                 const Lists& needle_lists, bool right) {
  return [=](Stage& stage) {
    const serrate_search_args args{sizeof args,
                                   stage.input<int64_t>(sorted),
                                   sorted_lists.length,
                                   stage.lists(sorted_lists),
                                   stage.input<int64_t>(needles),
                                   needle_lists.length,
                                   stage.lists(needle_lists),
                                   stage.output<int64_t>(SERRATE_INT64, needle_lists.length),
                                   right};
    return stage.launch(&serrate_plugin_table::search, args);
  };
}

Call histogram_call(const Program& program, int64_t bins, double low, double high) {
  return [=](Stage& stage) {
    const int64_t width = program.results.size() == 2 ? SERRATE_WEIGHT_LIMBS : 1;
    const serrate_histogram_args args{
        sizeof args, stage.program(program), bins, low, high, stage.output<int64_t>(SERRATE_INT64, (bins + 2) * width)};
    return stage.launch(&serrate_plugin_table::histogram, args);
  };
}

std::vector<Column> run(const Subject& subject, const Call& call, std::uint8_t poison) {
  Stage stage(subject, poison);
  return call(stage);
}

void expect_outputs(Trial& trial, const std::string& what, const Call& call, const std::vector<Column>& expected) {
  for (const Subject& subject : trial.subjects) {
    try {
      const std::vector<Column> actual = run(subject, call);
      for (std::size_t k = 0; k < actual.size(); ++k) {
        if (!trial.expect_same(subject, fmt::format("{}, output {}", what, k), actual[k], expected.at(k))) break;
      }
    } catch (const std::runtime_error& error) {
      trial.fail(subject, what + ": " + error.what());
    }
  }
}

void compare(Trial& trial, const std::string& what, const Call& call) {
  // With another poison, an item that both sides leave unwritten differs.
  expect_outputs(trial, what, call, run(trial.reference, call, 0x3c));
}

bool add_shape_cases(const std::string& cell, const std::function<void(Trial&, const Lists&)>& body) {
  constexpr double kFullScale = 12;
  for (const std::string& name : shape_names()) {
    add_case({.cell = cell, .part = name, .body = [=](Trial& trial) {
                body(trial, Lists(make_shape(trial.random, name, trial.full ? kFullScale : 1)));
              }});
  }
  return true;
}

}  // namespace serrate::matrix
