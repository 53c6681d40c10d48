#include "layout/packing/deferred_fields.hpp"

#include "layout/take.hpp"
#include "runtime/graph/backlog.hpp"

namespace serrate {
namespace {

// Taking fewer at once costs less than the call from Python does.
constexpr std::size_t kLeastFields = 32;

}  // namespace

DeferredFields::Rows DeferredFields::rows() const {
  const std::scoped_lock lock(mutex_);
  return rows_;
}

Content DeferredFields::take_field(const Rows& rows, std::size_t k) const {
  const LineScope line(origin_.line);
  const OperationScope operation(origin_.operation);
  const WithoutBounds without_bounds;
  Content field = rows.source.children()[k];
  for (const Buffer& index : rows.indexes) field = take(field, index);
  return field;
}

Content DeferredFields::field(const std::string& name) {
  const Rows given = rows();
  if (!given.source) return record_.fields[record_.index(name)];
  const std::size_t k = given.source.record()->index(name);
  Content fresh = take_field(given, k);
  const std::scoped_lock lock(mutex_);
  return has_record_ ? record_.fields[k] : taken_.try_emplace(k, std::move(fresh)).first->second;
}

const Record& DeferredFields::record() {
  const Rows given = has_record_ ? Rows() : rows();
  if (!given.source) return record_;
  Record all = *given.source.record();
  for (std::size_t k = 0; k < all.fields.size(); ++k) all.fields[k] = take_field(given, k);
  const std::scoped_lock lock(mutex_);
  if (has_record_) return record_;
  for (auto& [k, field] : taken_) std::swap(all.fields[k], field);
  record_ = std::move(all);
  // `given` keeps the source alive beyond the lock, since freeing it can run a user's destructor.
  rows_ = {};
  taken_.clear();
  has_record_ = true;
  return record_;
}

bool is_record(const Content& content) { return deferred_fields(content) != nullptr || content.record() != nullptr; }

Content take_deferred(const Content& content, const Buffer& index) {
  const DeferredFields* earlier = deferred_fields(content);
  if (earlier == nullptr && (content.record() == nullptr || content.children().size() < kLeastFields)) return {};
  if (!is_stored_index(index)) return {};
  DeferredFields::Rows rows = earlier != nullptr ? earlier->rows() : DeferredFields::Rows();
  if (!rows.source) rows.source = content;
  rows.indexes.push_back(index);
  if (rows.indexes.size() == kLongChain) rows.indexes = {composed(rows.indexes)};
  return make_deferred_record(std::move(rows));
}

}  // namespace serrate
