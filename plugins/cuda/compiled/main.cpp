// serrate-cuda-compiler ARCHITECTURE: the other side of process.hpp.
#include <iostream>
#include <iterator>

#include "compiled/nvrtc.hpp"
#include "compiled/process.hpp"

int main(int count, char** arguments) {
  using namespace serrate::cuda::compiled;
  if (count != 2) {
    std::cerr << "serrate-cuda-compiler: only the cuda plugin runs this\n";
    return 2;
  }
  try {
    const std::vector<char> code = compile({std::istreambuf_iterator(std::cin), {}}, std::stoi(arguments[1]));
    std::cout.write(code.data(), std::ssize(code)) << kSucceeded;
    return 0;
  } catch (const std::exception& error) {
    std::cout << error.what();
    return 1;
  }
}
