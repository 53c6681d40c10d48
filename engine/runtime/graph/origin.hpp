// Which operation, on which line of a query or script, asked for some work.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace serrate {

struct SourceLine {
  std::string file;
  int number = 0;
  /// Empty if whoever shows the line has to read it from the file.
  std::string text = {};
};

struct Origin {
  /// In static storage.
  std::string_view operation;
  /// Null in a C++ program.
  std::shared_ptr<const SourceLine> line;

  /// What the scopes below have set on this thread.
  static const Origin& current();
};

/// Names the operation under way, unless it is part of another: `mean` calls `sum`, and the user wrote `mean`.
class OperationScope {
 public:
  explicit OperationScope(std::string_view name);
  ~OperationScope();
  OperationScope(const OperationScope&) = delete;
  OperationScope& operator=(const OperationScope&) = delete;

 private:
  bool is_outermost_;
};

/// Names the line under way.
class LineScope {
 public:
  explicit LineScope(std::shared_ptr<const SourceLine> line);
  ~LineScope();
  LineScope(const LineScope&) = delete;
  LineScope& operator=(const LineScope&) = delete;

 private:
  Origin outer_;
};

}  // namespace serrate
