// The memory of one kernel call, arranged so that a step outside any of its arrays shows.
#pragma once

#include <deque>
#include <stdexcept>

#include "cell.hpp"
#include "explain.hpp"
#include "guarded.hpp"
#include "program.hpp"
#include "runtime/device/trace.hpp"

namespace serrate::matrix {

/// A call to a backend returned a status other than SERRATE_OK.
struct CallFailed : std::runtime_error {
  CallFailed(serrate_status code, const std::string& message) : std::runtime_error(message), status(code) {}
  serrate_status status;
};

/// Calls an entry of the subject's table that takes a context first and an error last. Throws CallFailed.
template <class Function, class... Arguments>
void invoke(const Subject& subject, Function serrate_plugin_table::*entry, Arguments... arguments) {
  if (subject.table->*entry == nullptr) throw CallFailed(SERRATE_FAILED, "the plugin lacks this kernel");
  serrate_error error{};
  const serrate_status status = (subject.table->*entry)(subject.context, arguments..., &error);
  if (status != SERRATE_OK) throw CallFailed(status, error.message);
}

/// The same for a kernel, which SERRATE_TRACE logs.
template <class Kernel, class Args>
void invoke_kernel(const Subject& subject, Kernel serrate_plugin_table::*kernel, const Args& args) {
  if (is_tracing()) trace(subject.name, describe_call(args));
  invoke(subject, kernel, &args);
}

struct Placement {
  std::optional<Side> guarded;  ///< In host memory, the side of each array that lies against a guard page.
  std::uint8_t beside;          ///< The bytes on each side that has none.
};

/// What a subject's outputs are filled with before a call.
inline constexpr std::uint8_t kUnwritten = 0xa5;

/// Read as numbers of any type, the bytes beside are very high in the first, very low in the second, and in the third a
/// valid index. Guard pages align equal arrays alike, so the third does without.
inline constexpr Placement kPlacements[] = {{Side::end, 0x7f}, {Side::start, 0xfe}, {std::nullopt, 0}};

class Stage {
 public:
  Stage(const Subject& subject, Placement placement) : subject_(subject), placement_(placement) {}
  /// Arranges and checks nothing: the reference backend reads and writes the columns themselves.
  explicit Stage(const Subject& reference) : subject_(reference) {}
  /// The same, but launches nothing, and writes an account of the call to `account`.
  Stage(const Subject& reference, std::optional<Place> place, std::string& account)
      : subject_(reference), place_(place), account_(&account) {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  /// `name` is for messages. A column that is given twice is placed once.
  template <class T = void>
  const T* input(const std::string& name, const SharedColumn& column) {
    return static_cast<const T*>(place_input(name, column.get()));
  }

  template <class T = void>
  T* output(serrate_dtype dtype, std::int64_t length, const Column* initial = nullptr) {
    return static_cast<T*>(place_output(dtype, length, initial));
  }

  /// For a result that the kernel returns on the host, so that messages number the outputs as the Call does.
  void skip_output_number() { ++output_count_; }

  /// With no dtypes, each result is stored as its value type.
  const serrate_output* outputs(const Program& program, const std::vector<serrate_dtype>& dtypes);
  serrate_lists lists(const Lists& given) { return {input<std::int64_t>("the offsets", given.offsets), given.count}; }
  const serrate_program* program(const Program& given);

  /// Returns the outputs in the order that they were asked for. Throws if the kernel fails, changes an input or is
  /// seen to go outside an array.
  template <class Kernel, class Args>
  std::vector<Column> launch(Kernel serrate_plugin_table::*kernel, const Args& args) {
    if (account_ != nullptr) {
      *account_ = place_ ? explain(args, *place_) : describe_call(args);
      return {};
    }
    invoke_kernel(subject_, kernel, args);
    return placement_ ? collect() : std::move(plain_outputs_);
  }

 private:
  struct Block {
    std::string name;
    serrate_dtype dtype;
    std::int64_t lead, size;
    GuardedBytes image;
    std::uint8_t* memory = nullptr;  // The image itself, or the backend's copy of it.
    const Column* input = nullptr;

    Block(std::string called, serrate_dtype type, std::int64_t before, std::int64_t bytes, std::int64_t after,
          Side side)
        : name(std::move(called)), dtype(type), lead(before), size(bytes), image(before + bytes + after, side) {}
    void* items() const { return size == 0 ? nullptr : memory + lead; }
  };

  bool is_host() const { return subject_.table->memory_space == SERRATE_MEMORY_HOST; }
  const void* place_input(const std::string& name, const Column* column);
  void* place_output(serrate_dtype dtype, std::int64_t length, const Column* initial);
  Block& place(const std::string& name, serrate_dtype dtype, std::int64_t length, const Column* contents);
  void check_bounds(const Block& block) const;
  std::vector<Column> collect() const;

  const Subject& subject_;
  std::optional<Placement> placement_;
  std::optional<Place> place_;
  std::string* account_ = nullptr;
  std::deque<Block> blocks_;
  std::vector<Column> plain_outputs_;
  int output_count_ = 0;
  std::vector<serrate_input> inputs_;
  std::vector<serrate_output> outputs_;
  serrate_program program_{};
};

}  // namespace serrate::matrix
