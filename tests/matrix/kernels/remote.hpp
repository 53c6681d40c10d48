// Arrays too large to make or check on the host. The backend computes them, and some windows of each are compared.
#pragma once

#include <deque>

#include "stage.hpp"

namespace serrate::matrix {

/// Item i is (i * times + plus) % modulus / divisor * scale.
struct Sequence {
  std::int64_t times = 1, plus = 0, modulus = INT64_MAX, divisor = 1, scale = 1;

  std::int64_t operator()(std::int64_t i) const { return (i * times + plus) % modulus / divisor * scale; }
  /// Adds the instructions that compute it from the value `i`.
  int write(Program& program, int i) const;
};

struct RemoteArray {
  void* data;
  std::int64_t length;
  serrate_dtype dtype;
  SharedColumn name;  ///< Has no items. It stands for the array in a Program.

  std::int64_t* integers() const { return static_cast<std::int64_t*>(data); }
};

/// The item that is expected at an index. It is converted to the array's dtype.
using Expected = std::function<std::int64_t(std::int64_t)>;

/// Owns all that it returns. Its functions throw CallFailed.
class Remote {
 public:
  Remote(Trial& trial, const Subject& subject) : trial_(trial), subject_(subject) {}
  ~Remote();
  Remote(const Remote&) = delete;
  Remote& operator=(const Remote&) = delete;

  /// Poisoned wherever it will be compared.
  RemoteArray output(serrate_dtype dtype, std::int64_t length);
  /// Made by the map kernel, and checked.
  RemoteArray generate(serrate_dtype dtype, std::int64_t length, const Sequence& sequence);
  serrate_lists lists(const std::vector<std::int64_t>& offsets);
  const serrate_program* program(const Program& given, const serrate_lists& lists = {nullptr, 1});

  void copy(void* to, const void* from, std::int64_t bytes, serrate_copy_kind kind) const;
  template <class Kernel, class Args>
  void launch(Kernel serrate_plugin_table::*kernel, const Args& args) {
    last_call_ = describe_call(args);
    invoke_kernel(subject_, kernel, args);
  }

  /// Compares the two ends, the items around each power of two, and some hundred places between.
  void expect(const std::string& what, const RemoteArray& array, const Expected& expected);
  void expect(const std::string& what, std::int64_t actual, std::int64_t expected);

 private:
  struct Window {
    std::int64_t start, length;
  };
  struct Placed {
    Program program;
    std::vector<serrate_input> inputs;
    serrate_program view;
  };

  std::vector<Window> windows(std::int64_t length) const;

  Trial& trial_;
  const Subject& subject_;
  std::vector<RemoteArray> arrays_;
  std::deque<Placed> programs_;
  std::string last_call_;
};

}  // namespace serrate::matrix
