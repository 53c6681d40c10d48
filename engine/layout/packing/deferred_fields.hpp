// Rows of a record of many fields, whose fields are taken only when they are asked for. So `x = x[x.a > 0]` costs the
// same however many other fields there are.
#pragma once

#include <map>
#include <mutex>

#include "layout/content.hpp"
#include "runtime/graph/origin.hpp"

namespace serrate {

/// Any thread may call the methods, which load and compute nothing.
class DeferredFields {
 public:
  /// A record, and the positions that are taken from it one after another.
  struct Rows {
    Content source;
    std::vector<Buffer> indexes;
  };

  explicit DeferredFields(Rows rows) : rows_(std::move(rows)) {}

  /// The source is null once all fields have been taken.
  Rows rows() const;
  /// Throws as Record::index does.
  Content field(const std::string& name);
  /// Takes all fields, and lets go of the source.
  const Record& record();

 private:
  Content take_field(const Rows& rows, std::size_t k) const;

  const Origin origin_ = Origin::current();
  mutable std::mutex mutex_;
  Rows rows_;
  /// Kept, so that what is computed of them stays.
  std::map<std::size_t, Content> taken_;
  Record record_;
  std::atomic<bool> has_record_{false};
};

/// take(), if the content is such a record and the positions have memory of their own. Otherwise null.
Content take_deferred(const Content& content, const Buffer& index);

/// Unlike Content::record(), it takes no deferred field.
bool is_record(const Content& content);

// What a node keeps for these. Content::record() takes all fields, so other code need not know.
DeferredFields* deferred_fields(const Content& content);
Content make_deferred_record(DeferredFields::Rows rows);

}  // namespace serrate
