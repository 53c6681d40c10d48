#include "stage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <serrate/sdk/types.hpp>

namespace serrate::matrix {
namespace {

using std::int64_t;

// Wider than any vector.
constexpr int64_t kMarginBytes = 256;
// Not kUnwritten, so that an item that neither backend writes still differs.
constexpr std::uint8_t kUnwrittenByReference = 0x3c;

}  // namespace

Stage::~Stage() {
  if (is_host()) return;
  for (const Block& block : blocks_) {
    if (block.memory != nullptr) subject_.table->release(subject_.context, block.memory, block.image.bytes().size());
  }
}

const serrate_output* Stage::outputs(const Program& program, const std::vector<serrate_dtype>& dtypes) {
  for (std::size_t r = 0; r < program.results.size(); ++r) {
    const serrate_dtype dtype = dtypes.empty() ? program.type_of(program.results[r]) : dtypes[r];
    outputs_.push_back({output(dtype, program.lists.length), dtype});
  }
  return outputs_.data();
}

const serrate_program* Stage::program(const Program& given) {
  for (const SharedColumn& column : given.inputs) {
    inputs_.push_back({input(fmt::format("input {}", inputs_.size()), column), column->length(), column->dtype});
  }
  program_ = given.with(inputs_, lists(given.lists));
  return &program_;
}

const void* Stage::place_input(const std::string& name, const Column* column) {
  if (column == nullptr) return nullptr;
  if (!placement_) return column->bytes.data();
  const auto found = std::ranges::find(blocks_, column, &Block::input);
  Block& block = found != blocks_.end() ? *found : place(name, column->dtype, column->length(), column);
  block.input = column;
  return block.items();
}

void* Stage::place_output(serrate_dtype dtype, int64_t length, const Column* initial) {
  if (placement_) return place(fmt::format("output {}", output_count_++), dtype, length, initial).items();
  Column& column = plain_outputs_.emplace_back(initial != nullptr ? *initial : Column(dtype, 0));
  column.bytes.resize(length * sdk::item_size(dtype), kUnwrittenByReference);
  return column.bytes.data();
}

Stage::Block& Stage::place(const std::string& name, serrate_dtype dtype, int64_t length, const Column* contents) {
  const int64_t item = sdk::item_size(dtype);
  int64_t lead = kMarginBytes;
  int64_t trail = kMarginBytes;
  if (is_host() && placement_->guarded) {
    (placement_->guarded == Side::start ? lead : trail) = 0;
  } else if (length % 2 != 0) {
    // The even lengths leave every array aligned, for a backend's vector paths.
    lead += item * ((std::ssize(blocks_) + length / 2) % 4);
  }
  Block& block =
      blocks_.emplace_back(name, dtype, lead, length * item, trail, placement_->guarded.value_or(Side::start));
  const std::span<std::uint8_t> image = block.image.bytes();
  std::memset(image.data(), placement_->beside, lead);
  std::memset(image.data() + lead + block.size, placement_->beside, trail);
  if (contents != nullptr) {
    std::copy(contents->bytes.begin(), contents->bytes.end(), image.data() + lead);
  } else {
    std::memset(image.data() + lead, kUnwritten, block.size);
  }
  void* memory = image.data();
  if (!is_host()) invoke(subject_, &serrate_plugin_table::allocate, image.size(), &memory);
  block.memory = static_cast<std::uint8_t*>(memory);
  if (!is_host()) {
    invoke(subject_, &serrate_plugin_table::copy, memory, image.data(), image.size(), SERRATE_COPY_FROM_HOST);
  }
  return block;
}

void Stage::check_bounds(const Block& block) const {
  const auto refuse = [&](int64_t byte, const char* deed) {
    const int64_t item = sdk::item_size(block.dtype);
    const int64_t offset = byte - block.lead;
    throw std::runtime_error(fmt::format("memory beside {} was {}, at index {} of its {} items", block.name, deed,
                                         (offset < 0 ? offset - item + 1 : offset) / item, block.size / item));
  };
  if (const auto byte = block.image.trespass()) refuse(*byte, "read or written");
  const std::span<std::uint8_t> image = block.image.bytes();
  for (const std::span<std::uint8_t> margin : {image.first(block.lead), image.subspan(block.lead + block.size)}) {
    const auto changed = std::ranges::find_if(margin, [this](std::uint8_t byte) { return byte != placement_->beside; });
    if (changed != margin.end()) refuse(&*changed - image.data(), "written");
  }
}

std::vector<Column> Stage::collect() const {
  std::vector<Column> written;
  for (const Block& block : blocks_) {
    const std::span<std::uint8_t> image = block.image.bytes();
    if (!is_host()) {
      invoke(subject_, &serrate_plugin_table::copy, image.data(), block.memory, image.size(), SERRATE_COPY_TO_HOST);
    }
    check_bounds(block);
    const std::uint8_t* const items = image.data() + block.lead;
    if (block.input == nullptr) {
      written.emplace_back(block.dtype, 0).bytes.assign(items, items + block.size);
    } else if (!std::equal(items, items + block.size, block.input->bytes.data())) {
      throw std::runtime_error("the kernel changed " + block.name);
    }
  }
  return written;
}

}  // namespace serrate::matrix
