// Compaction in one pass. A task that knows how many items were kept before it writes to the outputs; one that does not
// yet know holds its items in a buffer. They move after the worker's next task, so that it seldom has to wait.
#include <array>
#include <cstring>
#include <serrate/sdk/types.hpp>
#include <utility>

#include "interpreter/machine.hpp"
#include "kernels.hpp"
#include "ledger.hpp"
#include "lists.hpp"

namespace serrate::cpu {
namespace {

class Compactor {
 public:
  Compactor(Context& context, const serrate_compact_args& args, const Code& code, Ledger& ledger)
      : loops_(context.loops),
        args_(args),
        code_(code),
        ledger_(ledger),
        earlier_(ledger),
        machine_(code, context.pool),
        held_(context.pool,
              context.splits(args.program->length, code.grain()) ? 2 * code.grain() * args.program->result_count : 0) {}

  void run(Range task) {
    const std::optional<uint64_t> known = owed_ ? std::nullopt : earlier_.peek(task);
    const int64_t first_offset = next_offset_ = first_offset_after(task.begin);
    const auto before = static_cast<int64_t>(known.value_or(0));
    const int buffer = owed_ ? 1 - owed_->buffer : 0;
    int64_t kept = before;
    for_each_tile(task, code_.tile(), [&](int64_t begin, int count) {
      machine_.run(begin, count);
      loops_.select(machine_.present() != nullptr ? machine_.present() : all_present(), count, selection_);
      for (int r = 0; r < args_.program->result_count; ++r) {
        take(r, begin, (known ? output(r) : held(buffer, r)) + kept * item_size(r));
      }
      write_offsets(begin, count, kept);
      kept += selection_.count;
    });
    ledger_.post(task, kept - before);
    settle();
    if (!known) owed_ = Owed{task, buffer, kept, {first_offset, next_offset_}};
  }

  void settle() {
    if (!owed_) return;
    const auto [task, buffer, kept, offsets] = *std::exchange(owed_, std::nullopt);
    const auto before = static_cast<int64_t>(earlier_.wait(task));
    for (int r = 0; r < args_.program->result_count; ++r) {
      std::memcpy(output(r) + before * item_size(r), held(buffer, r), kept * item_size(r));
    }
    std::for_each(args_.new_offsets + offsets.begin, args_.new_offsets + offsets.end,
                  [before](int64_t& offset) { offset += before; });
  }

 private:
  // A task whose items are still in a buffer, and whose offsets still count from its own start.
  struct Owed {
    Range task;
    int buffer;
    int64_t kept;
    Range offsets;
  };

  static const std::uint8_t* all_present() {
    static constexpr auto kFlags = [] {
      std::array<std::uint8_t, kLargestTile> flags{};
      flags.fill(1);
      return flags;
    }();
    return kFlags.data();
  }

  int item_size(int r) const { return sdk::item_size(args_.outputs[r].dtype); }
  std::byte* output(int r) const { return static_cast<std::byte*>(args_.outputs[r].data); }
  std::byte* held(int buffer, int r) const {
    return reinterpret_cast<std::byte*>(held_.data() + (2 * r + buffer) * code_.grain());
  }

  void take(int r, int64_t begin, std::byte* to) const {
    const serrate_program& program = *args_.program;
    if (program.instructions[program.results[r]].op == SERRATE_OP_INDEX && item_size(r) >= 4) {
      loops_.take_indexes(selection_, begin, item_size(r), to);
    } else {
      loops_.take(selection_, machine_.result(r), item_size(r), to);
    }
  }

  // An offset belongs to the tile that holds the item before it, and the zeros to the first tile.
  int64_t first_offset_after(int64_t item) const {
    if (args_.new_offsets == nullptr || item == 0) return 0;
    return advance(args_.lists.offsets, std::max<int64_t>(next_offset_ - 1, 0), args_.lists.count, item) + 1;
  }

  void write_offsets(int64_t begin, int count, int64_t kept) {
    if (args_.new_offsets == nullptr) return;
    const int64_t stop = first_offset_after(begin + count);
    loops_.count_before(selection_, begin, args_.lists.offsets + next_offset_, stop - next_offset_, kept,
                        args_.new_offsets + next_offset_);
    next_offset_ = stop;
  }

  const Loops& loops_;
  const serrate_compact_args& args_;
  const Code& code_;
  Ledger& ledger_;
  Ledger::Reader earlier_;
  std::optional<Owed> owed_;
  Machine machine_;
  Scratch<uint64_t> held_;
  Selection selection_;
  int64_t next_offset_ = 0;
};

}  // namespace

void compact(Context& context, const serrate_compact_args& args) {
  const int64_t length = args.program->length;
  if (length == 0 && args.new_offsets != nullptr) std::fill_n(args.new_offsets, args.lists.count + 1, 0);
  const Code code(context.loops, *args.program, args.outputs);
  Ledger ledger(context, length, code.grain());
  context.share(length, code.grain(), [&](Tasks& tasks) {
    Compactor compactor(context, args, code, ledger);
    while (const auto task = tasks.next()) compactor.run(*task);
    compactor.settle();
  });
  *args.kept = static_cast<int64_t>(Ledger::Reader(ledger).wait_for_all());
}

}  // namespace serrate::cpu
