#include "compiled/nvrtc.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <sstream>
#include <stdexcept>

#include "compiled/disk.hpp"

namespace serrate::cuda::compiled {
namespace {

// In order of precedence. The empty one stands for the library path.
std::vector<std::filesystem::path> places() {
  const auto setting = [](const char* name) { return std::string(std::getenv(name) ? std::getenv(name) : ""); };
  std::vector<std::filesystem::path> folders;
  std::istringstream chosen(setting("SERRATE_NVRTC_PATH"));
  for (std::string folder; std::getline(chosen, folder, ':');) folders.emplace_back(folder);
  folders.emplace_back();
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    const std::filesystem::path prefix = setting(variable);
    if (!prefix.empty()) folders.insert(folders.end(), {prefix / "lib64", prefix / "lib"});
  }
  folders.insert(folders.end(), {SERRATE_CUDA_LIBRARY_DIR, "/usr/local/cuda/lib64"});
  return folders;
}

// The few entry points that are used, declared here so that building needs none of NVRTC's files. Each returns 0 for
// success.
class Library {
 public:
  using Program = void*;

  // NVRTC loads its builtins by name alone, which fails off the library path unless they are loaded already.
  Library() { dlopen(file().replace_filename("libnvrtc-builtins.so." + version()).c_str(), RTLD_NOW); }

  std::filesystem::path file() const {
    Dl_info library{};
    dladdr(reinterpret_cast<const void*>(create), &library);
    return library.dli_fname;
  }

  std::string version() const {
    int major = 0;
    int minor = 0;
    find<int(int*, int*)>("nvrtcVersion")(&major, &minor);
    return std::to_string(major) + "." + std::to_string(minor);
  }

 private:
  static void* open() {
    const std::string name = "libnvrtc.so." SERRATE_CUDA_MAJOR;
    for (const std::filesystem::path& folder : places()) {
      if (void* handle = dlopen((folder / name).c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
    }
    throw std::runtime_error(name +
                             " is not in SERRATE_NVRTC_PATH, on the library path or in a CUDA toolkit; "
                             "pip install 'serrate[cuda]' brings it");
  }

  template <class Function>
  Function* find(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) throw std::runtime_error(std::string("cannot compile programs: NVRTC lacks ") + name);
    return reinterpret_cast<Function*>(address);
  }

  using Create = int(Program*, const char*, const char*, int, const char* const*, const char* const*);
  using Compile = int(Program, int, const char* const*);
  using Measure = int(Program, std::size_t*);
  using Fetch = int(Program, char*);

  void* handle_ = open();

 public:
  Create* create = find<Create>("nvrtcCreateProgram");
  int (*destroy)(Program*) = find<int(Program*)>("nvrtcDestroyProgram");
  Compile* compile = find<Compile>("nvrtcCompileProgram");
  Measure* measure_code = find<Measure>("nvrtcGetCUBINSize");
  Fetch* fetch_code = find<Fetch>("nvrtcGetCUBIN");
  Measure* measure_log = find<Measure>("nvrtcGetProgramLogSize");
  Fetch* fetch_log = find<Fetch>("nvrtcGetProgramLog");
};

void require(int status) {
  if (status != 0) throw std::runtime_error("cannot compile a program: NVRTC gave error " + std::to_string(status));
}

constexpr std::array kOptions{"--std=c++20", "--fmad=false", "--device-as-default-execution-space",
                              "--no-source-include"};

}  // namespace

std::string identity() {
  std::uint64_t hash = hash_of("");
  for (const char* option : kOptions) hash = hash_of(option, hash);
  for (const Header& header : embedded_headers()) hash = hash_of(header.text, hash_of(header.name, hash));
  return "NVRTC " + Library().version() + ", SDK " + std::to_string(hash);
}

std::string trial(int architecture) {
  const Library nvrtc;
  std::string name = "NVRTC " + nvrtc.version() + " from " + nvrtc.file().string();
  try {
    compile("__global__ void nothing() {}", architecture);
  } catch (const std::runtime_error& failure) {
    const std::string_view reason = failure.what();
    throw std::runtime_error(name + " " + std::string(reason.substr(0, reason.find('\n'))));
  }
  return name;
}

std::vector<char> compile(const std::string& text, int architecture) {
  const Library nvrtc;
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : embedded_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  Library::Program program = nullptr;
  require(
      nvrtc.create(&program, text.c_str(), "program.cu", static_cast<int>(names.size()), texts.data(), names.data()));
  const std::unique_ptr<Library::Program, decltype(nvrtc.destroy)> owner(&program, nvrtc.destroy);
  const auto read = [program](auto* measure, auto* fetch) {
    std::size_t size = 0;
    require(measure(program, &size));
    std::vector<char> bytes(size);
    require(fetch(program, bytes.data()));
    return bytes;
  };

  const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
  std::vector options(kOptions.begin(), kOptions.end());
  options.push_back(target.c_str());
  if (nvrtc.compile(program, static_cast<int>(options.size()), options.data()) != 0) {
    throw std::runtime_error(std::string("cannot compile a program: ") +
                             read(nvrtc.measure_log, nvrtc.fetch_log).data());
  }
  return read(nvrtc.measure_code, nvrtc.fetch_code);
}

}  // namespace serrate::cuda::compiled
