#pragma once

#include <serrate/column_source.hpp>

namespace serrate {

/// Passes every call on to another source, for a class that watches some of them.
class ForwardingSource : public ColumnSource {
 public:
  explicit ForwardingSource(std::shared_ptr<const ColumnSource> source) : source_(std::move(source)) {}

  std::string name() const override { return source_->name(); }
  std::int64_t rows() const override { return source_->rows(); }
  void schema(ArrowSchema* schema) const override { source_->schema(schema); }
  std::int64_t cost(std::int64_t leaf) const override { return source_->cost(leaf); }
  bool has_empty_missing_lists() const override { return source_->has_empty_missing_lists(); }
  void read_ahead(std::span<const std::int64_t> leaves) const override { source_->read_ahead(leaves); }
  void use_threads(int count) const override { source_->use_threads(count); }
  std::vector<std::int64_t> groups() const override { return source_->groups(); }
  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    source_->read(leaf, schema, array);
  }

 protected:
  const ColumnSource& source() const { return *source_; }

 private:
  std::shared_ptr<const ColumnSource> source_;
};

}  // namespace serrate
