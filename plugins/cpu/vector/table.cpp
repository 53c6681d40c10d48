#include "variant.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {

// Constant, so that loading the plugin runs no instruction of this set.
constinit const Loops kLoops = {
    .operation = choose_operation,
    .sum_of_products = choose_sum_of_products,
    .widen = choose_widen,
    .shorten = choose_shorten,
    .gather = choose_gather,
    .check_bounds = check_bounds,
    .find_windows = find_windows,
    .check_list_bounds = check_list_bounds,
    .find_list_windows = find_list_windows,
    .ramp = fill_ramp,
    .mark_lists = mark_lists,
    .list = fill_list,
    .rank = fill_rank,
    .regular_list = fill_regular_list,
    .stream = stream,
    .finish_streams = finish_streams,
    .reducer = choose_reducer,
    .select = select_present,
    .take = take,
    .take_indexes = take_indexes,
    .count_before = count_before,
    .find_slots = find_slots,
    .sort_lists = sort_lists,
    .sort_narrow = sort_narrow,
    .sort_wide = sort_wide,
};

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
