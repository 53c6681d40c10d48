// Lets Python give any Arrow table to write_parquet.
#include <cstdio>
#include <serrate/arrow_files.hpp>
#include <serrate/error.hpp>

/// On failure, writes the error to `text`.
extern "C" bool write_table(const char* path, ArrowSchema* schema, ArrowArray* array, char* text, std::size_t size) {
  try {
    serrate::write_parquet(path, schema, array);
    return true;
  } catch (const serrate::Error& error) {
    std::snprintf(text, size, "%s", error.what());
    return false;
  }
}
