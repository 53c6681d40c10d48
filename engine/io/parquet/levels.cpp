#include "io/parquet/levels.hpp"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "io/disk/interrupt_check.hpp"
#include "io/formats/failures.hpp"

namespace serrate::files {
namespace {

using std::int16_t;
using std::int64_t;
using Take = std::function<void(const LevelPiece&)>;

constexpr int64_t kPieceBytes = 1 << 20;
constexpr int64_t kMostPieceLevels = 1 << 16;
/// A row that is longer than this many pieces is cut.
constexpr int64_t kPiecesInWholeRow = 16;

constexpr int kFillBlock = 16;

/// In whole blocks, so that most lists take one store and no branch that is hard to predict.
void fill(int16_t* levels, int64_t count, int16_t level) {
  for (int64_t done = 0; done < count; done += kFillBlock) std::fill_n(levels + done, kFillBlock, level);
}

struct Span {
  int64_t begin, end;
};

using FindItems = Span (*)(const arrow::Array& lists, int64_t index);

/// Some nested structs and the list or leaf inside them, all of which have the same items.
struct Tier {
  /// The definition level of an item that is wholly there.
  int16_t most = 0;
  /// The nodes that may lack items, outermost first, each with the level of those.
  std::vector<std::pair<const arrow::Array*, int16_t>> gaps;
  const arrow::Array* last = nullptr;
  /// Null for a leaf.
  FindItems find_items = nullptr;

  int16_t definition(int64_t index) const {
    for (const auto& [node, level] : gaps) {
      if (node->IsNull(index)) return level;
    }
    return most;
  }
};

/// The walk down one path of tiers. A tier's number is the repetition level of its items.
class LeafWalk {
 public:
  LeafWalk(const std::vector<Tier>& tiers, int number, bool is_nullable, const Take& take)
      : tiers_(tiers), leaf_(*tiers.back().last), number_(number), is_nullable_(is_nullable), take_(take) {
    const int64_t item_bytes = arrow::util::TotalBufferSize(leaf_) / std::max<int64_t>(leaf_.length(), 1);
    piece_levels_ = std::clamp<int64_t>(kPieceBytes / (item_bytes + 1), 1, kMostPieceLevels);
    const int64_t room = (kPiecesInWholeRow + 1) * piece_levels_ + kFillBlock;
    definitions_ = std::make_unique_for_overwrite<int16_t[]>(room);
    repetitions_ = std::make_unique_for_overwrite<int16_t[]>(room);
  }

  /// `repetition` is that of the first item.
  void add(int16_t depth, Span items, int16_t repetition) {
    const Tier& tier = tiers_[depth];
    if (tier.find_items == nullptr) return add_leaves(depth, items, repetition);
    for (int64_t index = items.begin; index < items.end; ++index, repetition = depth) {
      const int16_t definition = tier.definition(index);
      const Span inner = definition == tier.most ? tier.find_items(*tier.last, index) : Span{};
      if (inner.begin < inner.end) {
        add(static_cast<int16_t>(depth + 1), inner, repetition);
      } else {
        make_room(repetition);
        definitions_[count_] = definition;
        repetitions_[count_++] = repetition;
      }
    }
  }

  void flush() {
    check_interrupt();
    arrow::ArrayVector slices;
    for (const Span& span : spans_) slices.push_back(leaf_.Slice(span.begin, span.end - span.begin));
    if (slices.empty()) slices.push_back(leaf_.Slice(0, 0));
    const auto items = slices.size() == 1 ? slices[0] : check(arrow::Concatenate(slices));
    take_({number_, is_nullable_, count_, tiers_.back().most > 0 ? definitions_.get() : nullptr,
           tiers_.size() > 1 ? repetitions_.get() : nullptr, *items});
    count_ = 0;
    spans_.clear();
  }

 private:
  void make_room(int16_t repetition) {
    if (count_ >= piece_levels_ * (repetition == 0 ? 1 : kPiecesInWholeRow)) flush();
  }

  void add_leaves(int16_t depth, Span items, int16_t repetition) {
    const Tier& tier = tiers_[depth];
    for (int64_t begin = items.begin; begin < items.end; begin += piece_levels_, repetition = depth) {
      make_room(repetition);
      const int64_t end = std::min(items.end, begin + piece_levels_);
      fill(&repetitions_[count_], end - begin, depth);
      repetitions_[count_] = repetition;
      if (tier.gaps.empty()) {
        fill(&definitions_[count_], end - begin, tier.most);
      } else {
        for (int64_t index = begin; index < end; ++index) definitions_[count_ + index - begin] = tier.definition(index);
      }
      count_ += end - begin;
      if (spans_.empty() || spans_.back().end != begin) spans_.push_back({begin, end});
      spans_.back().end = end;
    }
  }

  const std::vector<Tier>& tiers_;
  const arrow::Array& leaf_;
  int number_;
  bool is_nullable_;
  const Take& take_;
  int64_t piece_levels_;
  int64_t count_ = 0;
  std::unique_ptr<int16_t[]> definitions_, repetitions_;
  std::vector<Span> spans_;
};

/// Finds the path to each leaf.
class TableWalk {
 public:
  TableWalk(Span rows, const Take& take) : rows_(rows), take_(take) {}

  /// `tier` holds the structs around the array, and tiers_ what is outside those.
  void visit(const arrow::Array& array, bool is_nullable, Tier tier) {
    using Type = arrow::Type;
    if (array.type_id() == Type::EXTENSION) {
      return visit(*static_cast<const arrow::ExtensionArray&>(array).storage(), is_nullable, std::move(tier));
    }
    if (is_nullable && array.null_count() > 0) tier.gaps.emplace_back(&array, tier.most);
    if (is_nullable) ++tier.most;
    tier.last = &array;
    switch (array.type_id()) {
      case Type::STRUCT:
        for (int k = 0; k < array.num_fields(); ++k) {
          visit(*static_cast<const arrow::StructArray&>(array).field(k), array.type()->field(k)->nullable(), tier);
        }
        return;
      case Type::LIST:
      case Type::MAP:
        return visit_lists<arrow::ListArray>(std::move(tier));
      case Type::LARGE_LIST:
        return visit_lists<arrow::LargeListArray>(std::move(tier));
      case Type::LIST_VIEW:
        return visit_lists<arrow::ListViewArray>(std::move(tier));
      case Type::LARGE_LIST_VIEW:
        return visit_lists<arrow::LargeListViewArray>(std::move(tier));
      case Type::FIXED_SIZE_LIST:
        return visit_lists<arrow::FixedSizeListArray>(std::move(tier));
      default:
        return visit_leaf(std::move(tier), is_nullable);
    }
  }

 private:
  template <class Lists>
  void visit_lists(Tier tier) {
    const auto& lists = static_cast<const Lists&>(*tier.last);
    tier.find_items = [](const arrow::Array& array, int64_t index) {
      const int64_t begin = static_cast<const Lists&>(array).value_offset(index);
      return Span{begin, begin + static_cast<const Lists&>(array).value_length(index)};
    };
    const auto inside = static_cast<int16_t>(tier.most + 1);
    tiers_.push_back(std::move(tier));
    visit(*lists.values(), lists.type()->field(0)->nullable(), {.most = inside});
    tiers_.pop_back();
  }

  void visit_leaf(Tier tier, bool is_nullable) {
    const arrow::ArrayData& data = *tier.last->data();
    const arrow::ArrayData& values = data.dictionary ? *data.dictionary : data;
    if (values.type->num_fields() > 0 || (data.dictionary && values.GetNullCount() > 0)) {
      throw std::runtime_error("Parquet cannot hold this " + data.type->ToString());
    }
    tiers_.push_back(std::move(tier));
    LeafWalk walk(tiers_, leaf_count_++, is_nullable, take_);
    walk.add(0, rows_, 0);
    walk.flush();
    tiers_.pop_back();
  }

  Span rows_;
  const Take& take_;
  std::vector<Tier> tiers_;
  int leaf_count_ = 0;
};

}  // namespace

void for_each_level_piece(const arrow::RecordBatch& batch, int64_t first_row, int64_t last_row, const Take& take) {
  TableWalk walk({first_row, last_row}, take);
  for (int k = 0; k < batch.num_columns(); ++k) walk.visit(*batch.column(k), batch.schema()->field(k)->nullable(), {});
}

}  // namespace serrate::files
