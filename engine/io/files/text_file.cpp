#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <serrate/arrow_files.hpp>

#include "disk.hpp"
#include "failures.hpp"

namespace serrate {

void write_text_file(const std::filesystem::path& path, std::string_view text) {
  files::trying_to("write", path.string(), [&] {
    files::OutputFile file(path);
    while (!text.empty()) {
      const ssize_t written = ::write(file.descriptor().number(), text.data(), text.size());
      if (written < 0 && errno != EINTR) throw std::runtime_error(std::strerror(errno));
      if (written > 0) text.remove_prefix(written);
    }
    file.commit();
  });
}

}  // namespace serrate
