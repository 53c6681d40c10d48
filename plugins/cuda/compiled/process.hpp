// Compiling in a child process. In ours, NVRTC would take over Ctrl-C while it runs, and crash if exit came meanwhile.
//
// The child reads a source, and writes either machine code and then kSucceeded, or why it failed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace serrate::cuda::compiled {

/// An exit status would not do, since the host program may reap or ignore its children.
inline constexpr std::string_view kSucceeded = "\ncompiled for serrate\n";

inline constexpr std::string_view kAskIdentity = "--identity";
inline constexpr std::string_view kAskTrial = "--try";
inline constexpr std::string_view kIdentityLead = "serrate's compiler is ";

/// Machine code for an architecture such as 90, from serrate-cuda-compiler at that path. Throws std::runtime_error.
/// With a cache folder, the child also stores the code there, even if this process ends first.
std::vector<char> compile_in_child(const std::string& compiler, const std::string& text, int architecture,
                                   const std::string& cache_folder = "");

/// Its identity() of nvrtc.hpp. Throws std::runtime_error.
std::string compiler_identity(const std::string& compiler);

/// Its trial() of nvrtc.hpp. Throws std::runtime_error.
std::string try_in_child(const std::string& compiler, int architecture);

}  // namespace serrate::cuda::compiled
