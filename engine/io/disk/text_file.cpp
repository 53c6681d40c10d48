#include <serrate/arrow_files.hpp>

#include "io/disk/disk.hpp"
#include "io/disk/naming_path.hpp"

namespace serrate {
namespace {

class TextFile final : public TextWriter {
 public:
  explicit TextFile(const std::filesystem::path& path) : name_(path.string()), file_(path) {}

  void write(std::string_view text) override {
    files::naming_path("write", name_, [&] { file_.write(text); });
  }

  void commit() override {
    files::naming_path("write", name_, [this] { file_.commit(); });
  }

 private:
  std::string name_;
  files::OutputFile file_;
};

}  // namespace

std::unique_ptr<TextWriter> create_text_file(const std::filesystem::path& path) {
  return files::naming_path("write", path.string(), [&] { return std::make_unique<TextFile>(path); });
}

void write_text_file(const std::filesystem::path& path, std::string_view text) {
  const auto file = create_text_file(path);
  file->write(text);
  file->commit();
}

}  // namespace serrate
