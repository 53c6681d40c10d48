// The other side of process.hpp:
//
//   serrate-cuda-compiler --identity
//   serrate-cuda-compiler --try ARCHITECTURE
//   serrate-cuda-compiler ARCHITECTURE [CACHE_FOLDER]
#include <iostream>
#include <iterator>

#include "compiled/disk.hpp"
#include "compiled/nvrtc.hpp"
#include "compiled/process.hpp"

int main(int count, char** arguments) {
  using namespace serrate::cuda::compiled;
  if (count != 2 && count != 3) {
    std::cerr << "serrate-cuda-compiler: only the cuda plugin runs this\n";
    return 2;
  }
  try {
    if (arguments[1] == kAskIdentity) {
      std::cout << kIdentityLead << identity() << kSucceeded;
      return 0;
    }
    if (arguments[1] == kAskTrial && count == 3) {
      const std::string compiler = trial(std::stoi(arguments[2]));
      std::cout << kIdentityLead << compiler << kSucceeded;
      return 0;
    }
    const std::string text(std::istreambuf_iterator(std::cin), {});
    const int architecture = std::stoi(arguments[1]);
    const std::vector<char> code = compile(text, architecture);
    // Before the answer, which ends this process if the one that asked has gone.
    if (count == 3) DiskCache(arguments[2], identity(), architecture).store({text, code});
    std::cout.write(code.data(), std::ssize(code)) << kSucceeded;
    return 0;
  } catch (const std::exception& error) {
    std::cout << error.what();
    return 1;
  }
}
