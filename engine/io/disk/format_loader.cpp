// Arrow is loaded only when a file needs it, since it is large and does not run on every x86-64 processor.
#include <dlfcn.h>

#include <stdexcept>

#include "io/arrow/library/formats.hpp"
#include "io/disk/any_file.hpp"
#include "io/disk/naming_path.hpp"

namespace serrate {
namespace {

std::filesystem::path own_folder() {
  Dl_info found{};
  ::dladdr(reinterpret_cast<void*>(&own_folder), &found);
  std::error_code ignored;
  return std::filesystem::absolute(found.dli_fname, ignored).parent_path();
}

// Found at once, because the loader's path may be relative to a folder that the program leaves.
const std::filesystem::path kFolder = own_folder();

const files::Formats& load_formats() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("sse4.2")) throw std::runtime_error("Arrow's library needs a processor with SSE4.2");
#endif
  const std::filesystem::path path = kFolder / "libserrate_arrow_formats.so";
  void* library = ::dlopen(path.c_str(), RTLD_NOW);
  const void* formats = library == nullptr ? nullptr : ::dlsym(library, "serrate_arrow_formats");
  if (formats == nullptr) throw std::runtime_error(std::string("Arrow's library does not load: ") + ::dlerror());
  return *static_cast<const files::Formats*>(formats);
}

const files::Formats& formats(const char* verb, const std::filesystem::path& path) {
  static const files::Formats loaded = files::naming_path(verb, path.string(), load_formats);
  return loaded;
}

files::InputFile input_file(const std::filesystem::path& path) {
  return files::naming_path("read", path.string(), [&] { return files::InputFile(path); });
}

void write_whole(decltype(&create_parquet) create, const std::filesystem::path& path, ArrowSchema* schema,
                 ArrowArray* array) {
  std::unique_ptr<TableWriter> writer;
  try {
    writer = create(path);
  } catch (...) {
    if (schema->release != nullptr) schema->release(schema);
    if (array->release != nullptr) array->release(array);
    throw;
  }
  writer->write(schema, array);
  writer->commit();
}

}  // namespace

std::shared_ptr<ColumnSource> open_parquet(const std::filesystem::path& path) {
  return formats("read", path).open_parquet(input_file(path));
}

std::shared_ptr<ColumnSource> open_arrow_ipc(const std::filesystem::path& path) {
  return formats("read", path).open_arrow_ipc(input_file(path));
}

std::shared_ptr<const ColumnSource> open_columns(FileFormat format, const files::InputFile& input) {
  const files::Formats& loaded = formats("read", input.name());
  return format == FileFormat::parquet ? loaded.open_parquet(input) : loaded.open_arrow_ipc(input);
}

std::unique_ptr<TableWriter> create_parquet(const std::filesystem::path& path) { return create_parquet_with(path, {}); }

std::unique_ptr<TableWriter> create_parquet_with(const std::filesystem::path& path, const WriteOptions& options) {
  return formats("write", path).create_parquet(path, options);
}

std::unique_ptr<TableWriter> create_arrow_ipc(const std::filesystem::path& path) {
  return create_arrow_ipc_with(path, {});
}

std::unique_ptr<TableWriter> create_arrow_ipc_with(const std::filesystem::path& path, const WriteOptions& options) {
  return formats("write", path).create_arrow_ipc(path, options);
}

void write_parquet(const std::filesystem::path& path, ArrowSchema* schema, ArrowArray* array) {
  write_whole(create_parquet, path, schema, array);
}

void write_arrow_ipc(const std::filesystem::path& path, ArrowSchema* schema, ArrowArray* array) {
  write_whole(create_arrow_ipc, path, schema, array);
}

}  // namespace serrate
