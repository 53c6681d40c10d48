// Lets Python pass an array through Serrate's Arrow C Data interface and back.
#include <cstdio>
#include <serrate/io.hpp>

/// Replaces the structs with Serrate's export of them, and writes the array's type or the error to `text`.
extern "C" bool echo(ArrowSchema* schema, ArrowArray* array, char* text, std::size_t size) {
  try {
    const serrate::Array imported = serrate::from_arrow(schema, array);
    serrate::to_arrow(imported, schema, array);
    std::snprintf(text, size, "%s", imported.type().c_str());
    return true;
  } catch (const serrate::Error& error) {
    std::snprintf(text, size, "%s", error.what());
    return false;
  }
}
