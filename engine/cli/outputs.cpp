#include "cli/outputs.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <serrate/operations.hpp>

#include "io/dataset/join_rows.hpp"
#include "query/progress_bar.hpp"

namespace serrate::cli {
namespace {

using std::int64_t;

class StandardOutput final : public TextWriter {
 public:
  void write(std::string_view text) override { check(std::fwrite(text.data(), 1, text.size(), stdout) == text.size()); }
  void commit() override { check(std::fflush(stdout) == 0); }

 private:
  static void check(bool succeeded) {
    if (!succeeded) throw Error(ErrorKind::io, fmt::format("cannot write the result: {}", std::strerror(errno)));
  }
};

int printing_width() {
  constexpr int kNarrowest = 40;
  return std::max(terminal_width(STDOUT_FILENO), kNarrowest);
}

void print(const std::string& text) {
  StandardOutput out;
  out.write(text + '\n');
  out.commit();
}

class TextOutput final : public RowWriter {
 public:
  void add_rows(const Array& rows) override {
    length_ += rows.length();
    Array all = ends_of(rows);
    if (ends_) all = ends_of(join_rows({*ends_, all}));
    // A copy, so that the part can be freed. A column that cannot be read has nothing to copy.
    try {
      const Buffers copy = to_buffers(all);
      ends_ = from_buffers(copy.form, copy.length, copy.buffers, all.backend());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::type) throw;
      ends_ = materialize(all);
    }
  }

  void finish_rows() override {
    if (!ends_) return;
    std::string text = to_string(Result{*ends_}, printing_width());
    const std::size_t length_at = text.rfind("\ntype: ") + 7;
    print(text.replace(length_at, std::to_string(ends_->length()).size(), std::to_string(length_)));
  }

 private:
  static Array ends_of(const Array& rows) {
    // More than are shown.
    constexpr int64_t kKept = 32;
    if (rows.length() <= 2 * kKept) return rows;
    return join_rows({rows[Range{0, kKept}], rows[Range{-kKept}]});
  }

  std::optional<Array> ends_;
  int64_t length_ = 0;
};

}  // namespace

std::unique_ptr<RowWriter> printed_json() { return json_writer(std::make_unique<StandardOutput>(), false); }

std::unique_ptr<RowWriter> printed_text() { return std::make_unique<TextOutput>(); }

void print_text(const Result& result) { print(to_string(result, printing_width())); }

}  // namespace serrate::cli
