// Calls to a plugin as text: for SERRATE_TRACE, and for the failures of the conformance matrix.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>

namespace serrate {

/// Whether SERRATE_TRACE was set, and not to 0, when this was first asked.
inline bool is_tracing() {
  static const bool answer = [] {
    const char* setting = std::getenv("SERRATE_TRACE");
    return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
  }();
  return answer;
}

/// Writes a call to standard error, in one piece. Do so before making it, so that one that crashes is the last.
void trace(std::string_view backend, std::string_view call);

/// A line for the kernel and its settings, then one for each instruction of its program. Reads no backend memory.
/// `values`, if given, has a word for each instruction, which is shown beside it.
std::string describe_call(const serrate_map_args& args, std::span<const std::uint64_t> values = {});
std::string describe_call(const serrate_scan_args& args, std::span<const std::uint64_t> values = {});
std::string describe_call(const serrate_compact_args& args, std::span<const std::uint64_t> values = {});
std::string describe_call(const serrate_reduce_args& args, std::span<const std::uint64_t> values = {});
std::string describe_call(const serrate_histogram_args& args, std::span<const std::uint64_t> values = {});
std::string describe_call(const serrate_sort_args& args);
std::string describe_call(const serrate_scatter_args& args);
std::string describe_call(const serrate_search_args& args);
std::string describe_copy(std::size_t bytes, serrate_copy_kind kind);
std::string describe_download(std::span<const serrate_download> ranges);

/// "float32", "floor_divide", "argmax": the names in plugin.h, in lower case.
const char* dtype_text(int dtype);
std::string op_text(int op);
std::string reducer_text(int reducer);

/// A word of a value type, as a number.
std::string word_text(int type, std::uint64_t word);

}  // namespace serrate
